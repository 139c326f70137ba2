"""Follows one loop in a terminal until it ends, or needs a person who is not there."""

import asyncio
import signal
import sys
from contextlib import ExitStack
from datetime import UTC, datetime

from rich.live import Live

from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import Command
from treadle_bot.commands.in_thread import as_command, for_loop, needs_an_id
from treadle_bot.commands.verbs import VERBS
from treadle_bot.views.card import card, summary
from treadle_bot.views.history import job_line
from treadle_bot.views.hooks import describe_wait
from treadle_bot.views.json import loop_data
from treadle_bot.views.reports import report
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.features.assistant.state import AwaitingAgreement
from treadle_core.features.children.state import AwaitingChildren, ChildrenState
from treadle_core.features.race.state import RaceState
from treadle_core.loop.events import Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Running, Waiting
from treadle_core.origin import current_origin
from .screen import Screen

DONE, NOT_DONE, NEEDS_A_PERSON, DETACHED = 0, 1, 3, 130
_YES_OR_NO = {"y": "approve", "yes": "approve", "n": "reject", "no": "reject"}


class Watch:
    def __init__(self, engine: Engine, screen: Screen, loop_id: str, *, owns_it: bool) -> None:
        self._engine = engine
        self._screen = screen
        self._id = loop_id
        self._owns_it = owns_it
        self._can_ask = sys.stdin is not None and sys.stdin.isatty()
        self._is_detached = False
        self._last_job_shown: dict[str, int] = {}
        self._rows_shown: dict[str, object] = {}
        self._last_wait_shown: datetime | None = None

    async def follow(self) -> int:
        events = asyncio.get_running_loop()
        events.add_signal_handler(signal.SIGINT, self._on_ctrl_c)
        if self._can_ask:
            events.add_reader(sys.stdin, self._on_typing)
        live = Live(
            console=self._screen.err, auto_refresh=False, transient=True, redirect_stdout=False
        )
        async with self._engine.driving([self._id]):
            with self._engine.store.changes() as changes, ExitStack() as stack:
                stack.callback(live.stop)
                while (status := self._exit_status(loop := self._report_progress())) is None:
                    self._show(self._needing_a_person(loop) or loop, live)
                    await changes.wait(0.5)
        if status == DETACHED:
            self._screen.remark(f"Detached. `treadle watch {self._id}` takes it up again.")
        loop = self._engine.files.at_hand(loop)
        shown = (status == NEEDS_A_PERSON and self._needing_a_person(loop)) or loop
        view = report(shown) if shown.is_at_rest else card(shown, datetime.now(UTC))
        self._screen.result(view, loop_data(loop))
        return status

    def _masked(self, loop_id: str) -> Loop:
        return self._screen.mask.model(self._engine.find(loop_id))

    def _report_progress(self) -> Loop:
        loop = self._report_jobs(self._id)
        for row in loop[RaceState].rows:
            if self._rows_shown.get(row.id) != (now := (row.state, row.ticks, row.value)):
                self._rows_shown[row.id] = now
                self._report_jobs(row.id)
        return loop

    def _report_jobs(self, loop_id: str) -> Loop:
        loop = self._masked(loop_id)
        last_job = loop.jobs - 1 if isinstance(loop.state, Running) else loop.jobs
        for record in self._engine.history(loop, after_job=self._last_job_shown.get(loop_id, 0)):
            # The loop was read first, and cannot say what became of a later job.
            if record.finished.job > last_job:
                break
            self._last_job_shown[loop_id] = record.finished.job
            if line := job_line(record, loop):
                self._screen.remark(f"{loop.id}: {line}" if loop[RaceState].attempt else line)
            if outputs := record.finished.outputs:
                files = self._engine.files.outputs(loop.but(outputs=outputs))
                for remark in (*(f"From the agent: {file}" for file in files), *outputs.left_out):
                    self._screen.remark(remark)
        return loop

    def _exit_status(self, loop: Loop) -> int | None:
        if loop.has_ended and not loop[ChildrenState].live:
            return DONE if loop.state.kind == "done" else NOT_DONE
        if loop.phase == "paused" or (self._needing_a_person(loop) and not self._can_ask):
            return NEEDS_A_PERSON
        return DETACHED if self._is_detached else None

    def _needing_a_person(self, loop: Loop) -> Loop | None:
        """The loop if it needs a person, or else the attempt or the child that holds it up."""
        if (foremost := loop[RaceState].foremost) and loop.needs_a_person:
            return self._masked(foremost.id)
        children = loop[ChildrenState].live if loop.waits_for(AwaitingChildren) else []
        family = (loop, *(self._masked(child.id) for child in children))
        return next((member for member in family if member.needs_a_person), None)

    def _show(self, loop: Loop, live: Live) -> None:
        if not loop.is_at_rest:
            if self._screen.err.is_terminal:
                live.start()
                view = card(loop, datetime.now(UTC))
                live.update(self._screen.draw(*view.parts, hints=False), refresh=True)
        elif self._last_wait_shown != loop.since:
            self._last_wait_shown = loop.since
            # Emptied first, or starting it again would erase as many lines as the card had.
            live.update("", refresh=True)
            live.stop()
            if loop.needs_a_person:
                self._screen.err.print(self._screen.draw(*report(loop).parts, hints=False))
            self._screen.remark(_prompt(loop))

    def _on_ctrl_c(self) -> None:
        """Stops a loop that this terminal started. A second press only leaves."""
        if not self._owns_it:
            self._is_detached = True
            return
        self._owns_it = False
        try:
            self._engine.control(self._id, Stop(by=current_origin().user))
        except Refused as refusal:
            self._screen.remark(str(refusal))

    def _on_typing(self) -> None:
        typed = sys.stdin.readline()
        if not typed:
            self._can_ask = False
            asyncio.get_running_loop().remove_reader(sys.stdin)
        if not typed.strip():
            return
        try:
            call = CommandCall(self._engine, self._command(typed.strip()))
            self._screen.err.print(self._screen.draw(*perform(call).view.parts))
        except Refused as refusal:
            self._screen.remark(str(refusal))

    def _command(self, typed: str) -> Command:
        """Read as a reply in the loop's thread would be."""
        own, has_loop = self._engine.find(self._id), self._engine.has_loop
        loop = self._needing_a_person(own) or own
        if loop.needs_a_decision or loop.waits_for(AwaitingAgreement):
            typed = _YES_OR_NO.get(typed.lower(), typed)
        command = as_command(typed, [loop], has_loop, mentions_bot=False)
        if command is None and loop.needs_a_decision:
            raise Refused(_prompt(loop))
        if command and not needs_an_id(command, has_loop):
            return command
        return for_loop(command or Command(VERBS["say"], typed), loop)


def _prompt(loop: Loop) -> str:
    if isinstance(loop.state, Waiting):
        return describe_wait(loop.state.reason, loop).prompt or summary(loop)
    return summary(loop)
