"""Picks the one process, among all machines, that does a piece of work."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from treadle_core.engine.engine import Engine
from treadle_core.engine.hooks import LeaderTask
from treadle_core.errors import StoreUnavailable
from treadle_core.jobs.lease import uptime
from .worker_registry import WorkerRegistry

log = logging.getLogger(__name__)

_TRY_EVERY_S = 1
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def _holder_of(lock: Path) -> str:
    """Whoever has this very lock is the only one, so a restart need not wait for its own lease."""
    file = lock.stat()
    return f"{_BOOT_ID.read_text().strip()}:{file.st_dev}:{file.st_ino}"


class Leadership:
    """Its holder gives up by its own clock well before another may take over."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self._name = name
        self._holder = _holder_of(engine.home.locks / name)
        self._timing = engine.settings.last_good().config.workers

    async def hold(self, work: LeaderTask) -> None:
        try:
            while True:
                with suppress(StoreUnavailable):
                    if until := await self._renew():
                        await self._while_it_lasts(work, until)
                await asyncio.sleep(min(_TRY_EVERY_S, self._timing.beat_s))
        finally:
            with suppress(StoreUnavailable, TimeoutError):
                await asyncio.wait_for(asyncio.to_thread(self._step_down), 2)

    async def _while_it_lasts(self, work: LeaderTask, until: float) -> None:
        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work())
            while uptime() < until:
                await asyncio.sleep(min(self._timing.beat_s, until - uptime()))
                with suppress(StoreUnavailable, TimeoutError):
                    async with asyncio.timeout(until - uptime()):
                        until = await self._renew()
            log.warning("This process no longer leads as %s", self._name)
            working.cancel()

    async def _renew(self) -> float:
        """Until when it may lead, which is 0 if another does."""
        until = uptime() + self._timing.lease.total_seconds()
        return until if await asyncio.to_thread(self._claim) else 0

    def _claim(self) -> bool:
        with self._engine.store.read() as store:
            return WorkerRegistry(store).lead(self._name, self._holder, self._timing.takeover)

    def _step_down(self) -> None:
        with self._engine.store.read() as store:
            WorkerRegistry(store).step_down(self._name, self._holder)
