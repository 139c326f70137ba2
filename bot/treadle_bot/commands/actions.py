"""Commands that start or change loops."""

import re
from dataclasses import replace

from treadle_bot.commands.call import Answer, Call
from treadle_bot.commands.hosts import typed_host
from treadle_bot.commands.requests import request_of
from treadle_bot.views.data import loop_data
from treadle_bot.views.network import awaited_hosts
from treadle_bot.views.parts import sentence
from treadle_bot.views.standing import what_holds_mail
from treadle_core.engine import timeline
from treadle_core.loop.events import Approve, Pause, Reject, Resume, Rewind, Say, Stop
from treadle_core.loop.model import Loop
from treadle_core.refusal import Refused
from treadle_core.units import count, usd


def start(call: Call) -> Answer:
    loop = call.engine.start(request_of(call), call.key)
    return replace(call.answer(loop, f"Started loop `{loop.id}`."), started=loop)


def stop(call: Call) -> Answer:
    if call.command.text.lower() == "all":
        raise Refused("Did you mean `stop --all`?")
    if "all" not in call.command.options:
        loop = call.engine.control(call.loop().id, Stop(by=call.by), key=call.key)
        return call.answer(loop, f"Stopping loop `{loop.id}`. Its work is kept.")
    if call.command.text:
        raise Refused("Give `stop` an id or `--all`, not both.")
    stopped = call.engine.stop_all(call.by)
    return _about(
        call, stopped, f"Stopping {count(len(stopped), 'loop')}." if stopped else "No loop is live."
    )


def say(call: Call) -> Answer:
    loop = call.loop()
    if not call.rest:
        raise Refused(f"Say what? Use `say {loop.id} TEXT`.")
    loop = call.engine.control(
        loop.id, Say(by=call.by, text=call.rest, seen=call.seen), key=call.key
    )
    return call.answer(loop, what_holds_mail(loop) or f"Loop `{loop.id}` will read that next.")


def resume(call: Call) -> Answer:
    event = Resume.model_validate({**call.command.options, "by": call.by, "seen": call.seen})
    loop = call.engine.control(call.loop().id, event, key=call.key)
    limits = f"{count(loop.budget.max_ticks, 'tick')} and {usd(loop.budget.max_cost)}"
    return call.answer(loop, f"Loop `{loop.id}` goes on, with up to {limits} in all.")


def pause(call: Call) -> Answer:
    loop = call.engine.control(call.loop().id, Pause(by=call.by), key=call.key)
    when = "pauses before its next tick" if loop.will_pause else "is paused"
    return call.answer(loop, f"Loop `{loop.id}` {when}.")


def rewind(call: Call) -> Answer:
    loop, tick = call.loop(), _tick(call)
    if tick is None:
        raise Refused(
            f"Back to which tick? Use `rewind {loop.id} TICK`. `log {loop.id}` lists them."
        )
    to = timeline.snapshot(call.engine, call.engine.find(loop.id), tick)
    loop = call.engine.control(loop.id, Rewind(by=call.by, to=to, seen=call.seen), key=call.key)
    return call.answer(loop, f"Loop `{loop.id}` goes back to tick {tick}. Nothing is deleted.")


def fork(call: Call) -> Answer:
    source, options = call.engine.find(call.loop().id), call.command.options
    limits = Resume.model_validate({**options, "by": call.by})
    loop = timeline.fork(
        call.engine,
        source,
        _tick(call),
        max_ticks=limits.max_ticks,
        max_cost=limits.max_cost,
        key=call.key,
    )
    return replace(call.answer(loop, f"Forked `{source.id}` as loop `{loop.id}`."), started=loop)


def _tick(call: Call) -> int | None:
    if call.rest and not re.fullmatch("[0-9]{1,6}", call.rest):
        raise Refused(f"A tick is a number, and 0 is the start. “{call.rest[:40]}” is not one.")
    return int(call.rest) if call.rest else None


def approve(call: Call) -> Answer:
    before, host = call.loop(), typed_host(call.rest) if call.rest else None
    event = Approve(by=call.by, seen=call.seen, host=host)
    loop = call.engine.control(before.id, event, key=call.key)
    if hosts := awaited_hosts(before):
        whose = "this project" if loop.spec.project else "this loop"
        allowed = ", ".join([host] if host else hosts)
        return call.answer(loop, f"Allowed `{allowed}` for {whose}. Loop `{loop.id}` tries again.")
    return call.answer(loop, f"Approved loop `{loop.id}`.")


def reject(call: Call) -> Answer:
    before = call.loop()
    event = Reject(by=call.by, why=call.rest, seen=call.seen)
    loop = call.engine.control(before.id, event, key=call.key)
    if hosts := awaited_hosts(before):
        return call.answer(loop, f"Loop `{loop.id}` goes on without `{', '.join(hosts)}`.")
    return call.answer(loop, f"Rejected what loop `{loop.id}` was waiting for.")


def halt(call: Call) -> Answer:
    held = call.engine.halt()
    text = f"Halted, with {count(len(held), 'loop')} interrupted. Nothing runs until `unhalt`."
    return _about(call, held, text)


def unhalt(call: Call) -> Answer:
    released = call.engine.unhalt()
    return _about(call, released, f"The halt is lifted for {count(len(released), 'loop')}.")


def _about(call: Call, loops: list[Loop], text: str) -> Answer:
    return Answer(sentence(text), [loop_data(call.shown(loop)) for loop in loops], tuple(loops))
