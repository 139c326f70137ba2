"""One run of an ACP agent: its turn, and whatever may end it early.

Some agents give their cost only when a turn ends. So a turn is cancelled before the program is
killed, and the program gets a moment to report.
"""

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from treadle_core.agents.protocol import AgentRun
from treadle_core.loop.outcomes import AgentEnd, Crashed, Interrupted, TimedOut
from treadle_core.sandbox.sandboxed_runner import SandboxedRun
from .client import Client
from .program import Program, running
from .turn import Turn

GRACE_S = 5.0
# Stop leaves no process after a second, whatever the agent does.
STOP_GRACE_S = 0.5
_LOOK_EVERY_S = 0.05

# The library logs each message that it cannot read, unmasked and without limit.
logging.getLogger("acp").setLevel(logging.CRITICAL)


def run_session(command: Sequence[str], agent_run: AgentRun) -> AgentEnd:
    supervisor, session = agent_run.sandbox.supervisor, Session(command, agent_run)
    with (
        supervisor.watching(agent_run.limit + timedelta(seconds=GRACE_S)) as watch,
        agent_run.sandbox.opened() as run,
        session.delaying_a_cut(),
    ):
        end = asyncio.run(session.converse(run))
    return TimedOut() if watch.timed_out else end


class Session:
    def __init__(self, command: Sequence[str], agent_run: AgentRun) -> None:
        self._command = command
        self._agent_run = agent_run
        self._supervisor = agent_run.sandbox.supervisor
        self._deadline = time.monotonic() + agent_run.limit.total_seconds()
        self._cut_at: float | None = None

    @contextmanager
    def delaying_a_cut(self) -> Iterator[None]:
        def note_cut(*_: object) -> None:
            self._cut_at = self._cut_at or time.monotonic() + STOP_GRACE_S

        at_once = signal.signal(signal.SIGTERM, note_cut)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, at_once)
            self._pass_on_a_cut()

    async def converse(self, run: SandboxedRun) -> AgentEnd:
        command, agent_run = self._command, self._agent_run
        client = Client(agent_run)
        async with running(command, run, self._supervisor, agent_run.transcript) as program:
            turn = Turn(program, client, agent_run)
            taking = asyncio.create_task(turn.take())
            if (end := await self._watch(program, taking)) is None:
                end = await self._await_end(program, taking)
            elif not agent_run.apis and await turn.cancel():
                await self._allow_a_moment(taking.done)
            self._pass_on_a_cut()
        if isinstance(end, Crashed):
            client.write_line(end.detail)
        return end

    async def _watch(
        self, program: Program, taking: asyncio.Task[AgentEnd | None]
    ) -> AgentEnd | None:
        """Until the turn or the program ends, or there is a reason to end them, which it gives."""
        while program.exit_status() is None and not taking.done():
            if self._cut_at:
                return Interrupted()
            if time.monotonic() >= self._deadline:
                return TimedOut()
            if not self._agent_run.apis and (refusal := self._agent_run.costs.refusal()):
                return refusal
            await asyncio.wait([taking], timeout=_LOOK_EVERY_S)
        return None

    async def _await_end(self, program: Program, taking: asyncio.Task[AgentEnd | None]) -> AgentEnd:
        if not taking.done():
            # The program is dead, and a child of it may be holding its pipes open.
            self._supervisor.clear()
        if end := await taking:
            return end
        if program.violation:
            return Crashed(detail=program.violation)
        # A dying program's pipes close a moment before its status can be had.
        await self._allow_a_moment(lambda: program.exit_status() is not None)
        status = program.exit_status()
        how = "closed its output" if status is None else f"exited with status {status}"
        return Crashed(detail=f"It {how} before it had finished.")

    async def _allow_a_moment(self, has_happened: Callable[[], bool]) -> None:
        until = time.monotonic() + GRACE_S
        while not has_happened() and time.monotonic() < min(until, self._cut_at or until):
            await asyncio.sleep(_LOOK_EVERY_S)

    def _pass_on_a_cut(self) -> None:
        if self._cut_at:
            self._supervisor.cut()
