"""The verbs that every front end has, as a terminal carries them out."""

import asyncio
import os
import sys
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from treadle_bot.commands.call import Answer, CommandCall, how_to_drive, that_it_began
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import Command
from treadle_bot.commands.verbs import VERBS
from treadle_bot.views.json import loop_data
from treadle_bot.views.overview import row
from treadle_bot.views.parts import View
from treadle_bot.views.reports import report
from treadle_core.config.home import Home
from treadle_core.engine.engine import Engine
from treadle_core.engine.unrecorded import Order, killing_if_unrecorded
from treadle_core.features.plan.state import PlanSpec
from treadle_core.features.shipping.pr_poller import PullRequestPoller
from treadle_core.features.shipping.state import AwaitingMerge, ShippingState
from treadle_core.loop.model import Loop
from .screen import Screen
from .startup import login, terminal_engine

_READ_ONLY = ("list", "status", "log", "diff", "notes", "digest")
_KILL_SWITCHES = ("stop", "halt")


def carry_out(command: Command, screen: Screen) -> int:
    # A slip in config.toml must not take away the kill switch.
    with _despite_the_database(command):
        engine = terminal_engine(screen, despite_errors=command.verb.name in _KILL_SWITCHES)
    if command.verb.name == "resume":
        _poll(engine, [_call(engine, command).loop()])
    answer = perform(_call(engine, command))
    if command.verb.name not in _READ_ONLY and any(loop.is_winding_down for loop in answer.loops):
        answer = _wound_down(answer, asyncio.run(engine.wind_down(answer.loops)), screen)
    screen.result(answer.view, answer.data)
    _say_if_unattended(engine, answer.loops, screen)
    if command.verb.name not in _READ_ONLY:
        _clean_up(engine, answer.loops)
    return 0


def run(command: Command, screen: Screen) -> int:
    engine = terminal_engine(screen)
    loop = perform(_call(engine, replace(command, verb=VERBS["start"]))).loops[0]
    screen.remark(f"{that_it_began(loop)} Ctrl-C stops it.")
    steps = () if loop.traits.is_proposed else loop.spec[PlanSpec].steps
    for number, step in enumerate(steps, 1):
        screen.remark(f"Step {number}: {step.title}{' (no check)' * (step.check is None)}")
    return _follow(engine, loop, screen, owns_it=True)


def ask(command: Command, screen: Screen) -> int:
    engine = terminal_engine(screen)
    return _follow(engine, perform(_call(engine, command)).loops[0], screen, owns_it=True)


def watch(command: Command, screen: Screen) -> int:
    engine = terminal_engine(screen)
    _poll(engine, [loop := _call(engine, command).loop()])
    return _follow(engine, loop, screen, owns_it=False)


def _follow(engine: Engine, loop: Loop, screen: Screen, *, owns_it: bool) -> int:
    from .watch import Watch

    if engine.lacks_workers:
        _say_if_unattended(engine, [loop], screen)
    status = asyncio.run(Watch(engine, screen, loop.id, owns_it=owns_it).follow())
    _clean_up(engine, [engine.find(loop.id)])
    return status


def _poll(engine: Engine, loops: Iterable[Loop]) -> None:
    """Their pull requests. A server sees to that itself."""
    for loop in () if engine.is_served else loops:
        asyncio.run(PullRequestPoller(engine, [loop.id]).poll_now(loop))


def _must_leave_the_queue(engine: Engine, loop: Loop) -> bool:
    is_due_to_merge = loop.waits_for(AwaitingMerge) and not (loop.will_pause or engine.is_halted)
    return loop[ShippingState].has_asked_the_queue and not is_due_to_merge


def _despite_the_database(command: Command) -> AbstractContextManager[None]:
    home, verb, loop = Home.find(os.environ), command.verb.name, command.text.lower()
    is_aimed = verb == "halt" or bool(loop) != ("all" in command.options)
    if not (verb in _KILL_SWITCHES and is_aimed and "/" not in loop and home.database.exists()):
        return nullcontext()
    return killing_if_unrecorded(home, Order(verb == "halt", loop, login()))


def _clean_up(engine: Engine, loops: Collection[Loop]) -> None:
    """A server sees to that itself."""
    _poll(engine, (loop for loop in loops if _must_leave_the_queue(engine, loop)))
    if (ended := [loop for loop in loops if loop.has_ended]) and not engine.is_served:
        from treadle_core.admin.clean_up import delete_checkout, limit_caches

        sys.stdout.flush()
        with engine.store.read() as store:
            family = [member for loop in ended for member in store.family(loop.id)]
        for loop_id in family:
            delete_checkout(engine, loop_id)
        limit_caches(engine.settings.last_good())


def _say_if_unattended(engine: Engine, loops: Iterable[Loop], screen: Screen) -> None:
    idle = [x for x in loops if x.phase == "queued" or (engine.lacks_workers and not x.is_at_rest)]
    if idle and not any(engine.is_driven(loop.id) for loop in idle):
        who = "worker" if engine.lacks_workers else "server"
        screen.remark(
            f"No {who} is running, so nothing will happen until you run "
            f"{how_to_drive(engine, idle[0])}."
        )


def _call(engine: Engine, command: Command) -> CommandCall:
    return CommandCall(engine, command, folder=Path.cwd())


def _wound_down(answer: Answer, loops: list[Loop], screen: Screen) -> Answer:
    shown = [screen.mask.model(loop) for loop in loops]
    if isinstance(answer.data, dict):
        return Answer(report(shown[0]), loop_data(shown[0]), tuple(loops))
    view = View(answer.view.summary, (*answer.view.parts, *map(row, shown)))
    return Answer(view, [loop_data(loop) for loop in shown], tuple(loops))
