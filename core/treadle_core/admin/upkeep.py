"""What a server or a worker does in its own home between loops."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from treadle_core.disk_space import is_nearly_full, keep_reserve
from treadle_core.engine.engine import Engine
from treadle_core.locks import Lock
from treadle_core.logs import log_retry
from .clean_up import delete_checkout, limit_caches
from .spare_checkouts import SpareCheckouts

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 3
_LIMIT_CACHES_EVERY_S = 60


class Upkeep:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._seen = 0
        self._caches_due_at = 0.0

    async def run(self) -> None:
        """Of several servers in one home, one does it."""
        while not (lock := Lock.take(self._engine.home.locks / "upkeep")):
            await asyncio.sleep(_LOOK_EVERY_S)
        with lock:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.keep_clean())
                tasks.create_task(_repeat(SpareCheckouts(self._engine).renew))

    async def keep_clean(self) -> None:
        await _repeat(lambda: asyncio.to_thread(self._clean_up))

    def _clean_up(self) -> None:
        engine = self._engine
        if time.monotonic() > self._caches_due_at or is_nearly_full(engine.home.path, margin=2):
            self._caches_due_at = time.monotonic() + _LIMIT_CACHES_EVERY_S
            limit_caches(engine.settings.last_good())
            keep_reserve(engine.home.path)
        with engine.store.read() as store:
            revision, ended = store.revision(), store.ended_since(self._seen)
        for loop_id in ended:
            delete_checkout(engine, loop_id)
        self._seen = revision


async def _repeat(work: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(_LOOK_EVERY_S)
        try:
            await work()
        except Exception as error:
            log_retry(log, "Upkeep failed", error)
