"""Keeps loops moving: all of them in a server, or a chosen few in a terminal."""

import asyncio
import logging
import math
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from treadle_core.disk_space import keep_reserve
from treadle_core.errors import StoreUnavailable
from treadle_core.jobs.folder import JobFolder
from treadle_core.locks import Lock, is_held
from treadle_core.logs import current_loop, log_retry
from treadle_core.loop.events import Finished
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Running
from treadle_core.origin import act_for
from treadle_core.store.reader import Active, Reader
from treadle_core.store.writer import Writer
from .admission import Admission
from .engine import Engine
from .launcher import Launcher
from .run_or_recover_job import JobDriver

log = logging.getLogger(__name__)

_SWEEP_EVERY_S = 1
_IDLE_SWEEP_EVERY_S = 4
_RETRY_AFTER_S = 2


@dataclass(frozen=True)
class _ThisMachine:
    engine: Engine
    store: Reader
    is_the_only_one = True

    def attends(self, row: Active) -> bool:
        """A tick goes on by itself after its terminal has left."""
        if self.engine.is_driven(row.root) or self.engine.is_driven(row.id):
            return True
        job = self.engine.workspace(row.id).job(self.store.loop(row.id).jobs)
        return is_held(JobFolder(job).lock)

    def take(self, row: Active, running: Sequence[Active]) -> Active | None:
        slots = self.engine.settings.last_good().config.limits.max_running
        return row if len(running) < slots else None


class Runner:
    def __init__(self, engine: Engine, only: Collection[str] | None, *, admits: bool) -> None:
        self._admits = admits
        self._engine = engine
        self._only = only
        self._launcher = Launcher(engine.home.tick_errors, engine.fork_server)
        self._admission = Admission(engine)
        self._next_sweep_in: float = _SWEEP_EVERY_S
        self._signalled: set[tuple[str, str | None, str]] = set()
        self._claims: dict[str, Lock] = {}
        self._drivers: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        with ExitStack() as stack:
            if self._only is None:
                stack.enter_context(Lock.wait_for(self._engine.server_lock, shared=True))
            stack.callback(self._let_go)
            keep_reserve(self._engine.home.path)
            changes = stack.enter_context(self._engine.store.changes())
            async with asyncio.TaskGroup() as tasks:
                if self._admits:
                    own = None if self._only is None else self._claims
                    for service in self._engine.services:
                        for work in service.background(own).values():
                            tasks.create_task(work())
                while True:
                    await self._sweep(tasks)
                    await changes.wait(self._next_sweep_in)

    async def _sweep(self, tasks: asyncio.TaskGroup) -> None:
        if self._only is not None and not self._claim_own(self._only):
            return
        try:
            running = await asyncio.to_thread(self._admit_and_list)
        except StoreUnavailable as error:
            log.error("%s", error)
            await asyncio.sleep(_RETRY_AFTER_S)
            return
        for loop_id in running:
            if loop_id not in self._drivers and self._claim(loop_id):
                self._drivers[loop_id] = tasks.create_task(self._drive(loop_id))

    def _claim_own(self, own: Collection[str]) -> bool:
        """A terminal leaves its loops to a server, unless it was driving them first."""
        if not self._engine.is_served:
            for loop_id in own:
                self._claim(loop_id)
        return bool(self._claims)

    def _claim(self, loop_id: str) -> bool:
        if loop_id not in self._claims and (lock := Lock.take(self._engine.claim_file(loop_id))):
            self._claims[loop_id] = lock
        return loop_id in self._claims

    async def _drive(self, loop_id: str) -> None:
        current_loop.set(loop_id)
        try:
            loop = await asyncio.to_thread(self._engine.find, loop_id)
            act_for(loop.origin)
            while isinstance(loop.state, Running):
                driver = JobDriver(self._engine, self._launcher, loop, peers=self._drivers)
                finished = await driver.result()
                loop = await asyncio.to_thread(self._record, loop_id, finished)
                log.info("Job %d %s; now %s", finished.job, finished.outcome.kind, loop.state.kind)
        except Exception as error:
            # The job's result stays on disk, so the next attempt loses nothing.
            log_retry(log, "Cannot go on for now", error)
            await asyncio.sleep(_RETRY_AFTER_S)
        finally:
            del self._drivers[loop_id]
            if self._only is None:
                self._claims.pop(loop_id).release()

    def _record(self, loop_id: str, finished: Finished) -> Loop:
        with self._engine.writing() as store:
            self._engine.record(store, loop_id, finished)
            # In the same transaction, so that a loop with a free slot is never seen as queued.
            self._admit(store)
            return store.loop(loop_id)

    def _admit_and_list(self) -> list[str]:
        with self._engine.store.write() as store:
            self._admit(store)
            active, alarm = store.active(), store.next_alarm() or math.inf
            rest = min(_IDLE_SWEEP_EVERY_S, alarm - store.now.timestamp())
            self._next_sweep_in = _SWEEP_EVERY_S if active else rest
            running = [row for row in active if row.state == "running"]
            asked = {(row.id, row.reason, row.mail) for row in running}
            changed = [store.loop(one, is_whole=False) for one, _, _ in asked - self._signalled]
        # Again, in case whoever changed the loop died before telling its job process.
        for loop in changed:
            self._engine.signal(loop)
        self._signalled = asked
        only = self._only
        return [row.id for row in running if only is None or row.id in only or row.parent in only]

    def _admit(self, store: Writer) -> None:
        if self._admits:
            self._admission.admit(store, _ThisMachine(self._engine, store))

    def _let_go(self) -> None:
        self._launcher.close()
        while self._claims:
            self._claims.popitem()[1].release()
