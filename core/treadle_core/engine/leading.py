"""Work that only one process may do at a time, while any others stand by."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress

from treadle_core.engine.engine import Engine
from treadle_core.locks import Lock
from treadle_core.store.database import StoreUnavailable

log = logging.getLogger(__name__)

Work = Callable[[], Coroutine[None, None, None]]

_TRY_EVERY_S = 1


async def lead(engine: Engine, name: str, work: Work) -> None:
    """Until cancelled. `work` is begun afresh each time that this process takes the lead."""
    if engine.store.is_shared:
        await _Lease(engine, name).hold(work)
        return
    while not (lock := Lock.take(engine.home.locks / name)):
        await asyncio.sleep(_TRY_EVERY_S)
    with lock:
        await work()


class _Lease:
    """Its holder gives up by its own clock well before another may take over."""

    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self._name = name
        self._holder = secrets.token_hex(8)
        self._timing = engine.settings.last_good().config.workers

    async def hold(self, work: Work) -> None:
        try:
            while True:
                if until := await self._renew():
                    await self._while_it_lasts(work, until)
                await asyncio.sleep(min(_TRY_EVERY_S, self._timing.beat_s))
        finally:
            with suppress(StoreUnavailable, TimeoutError):
                await asyncio.wait_for(asyncio.to_thread(self._step_down), 2)

    async def _while_it_lasts(self, work: Work, until: float | None) -> None:
        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work())
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as limit:
                    while True:
                        if until:
                            limit.reschedule(
                                asyncio.get_running_loop().time() + until - time.monotonic()
                            )
                        await asyncio.sleep(self._timing.beat_s)
                        until = await self._renew()
            log.warning("This process no longer leads as %s", self._name)
            working.cancel()

    async def _renew(self) -> float | None:
        until = time.monotonic() + self._timing.lease.total_seconds()
        with suppress(StoreUnavailable):
            return until if await asyncio.to_thread(self._claim) else None
        return None

    def _claim(self) -> bool:
        with self._engine.store.read() as store:
            return store.roll.lead(self._name, self._holder, self._timing.takeover)

    def _step_down(self) -> None:
        with self._engine.store.read() as store:
            store.roll.step_down(self._name, self._holder)
