"""Opens transactions on the database, and wakes those who wait for a change."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial

from treadle_core.errors import StoreUnavailable
from treadle_core.masking import Masker
from .database import Database
from .outbox import Outbox
from .reader import Reader
from .writer import StoreHooks, Writer

_POLL_S = 0.25
_QUIET_POLL_S = 0.6
_QUIET_AFTER_S = 5
# Whoever wrote is often about to start a job, and shares the interpreter with those who wait.
_WRITERS_HEAD_START_S = 0.008


class Store:
    def __init__(self, database: Database, mask: Callable[[], Masker] = Masker) -> None:
        self.clock: Callable[[], datetime] = partial(datetime.now, UTC)
        self._mask = mask
        self.database = database
        self.hooks: list[StoreHooks] = []
        self.outbox = Outbox(self.database)
        self._listeners: list[Callable[[], object]] = []

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self.database.reading() as connection:
            yield Reader(connection)

    @contextmanager
    def write(self) -> Iterator[Writer]:
        with self.database.writing() as connection:
            writer = Writer(connection, self.clock(), self._mask(), self.hooks)
            yield writer
        for step in writer.once_committed:
            step()
        if writer.news:
            for listener in [*self._listeners]:
                listener()

    @contextmanager
    def changes(self, poll_s: float = _POLL_S) -> Iterator["StoreChanges"]:
        changes = StoreChanges(self, poll_s)
        self._listeners.append(changes.ring)
        try:
            yield changes
        finally:
            self._listeners.remove(changes.ring)


class StoreChanges:
    """A write in this process wakes the waiter at once. A poll finds those of other processes."""

    def __init__(self, store: Store, poll_s: float) -> None:
        self._store = store
        self._poll_s = poll_s
        self._loop = asyncio.get_running_loop()
        self._bell = asyncio.Event()
        self._seen = -1
        self._moved_at = time.monotonic()

    def ring(self) -> None:
        self._loop.call_soon_threadsafe(self._bell.set)

    async def wait(self, at_most_s: float) -> None:
        deadline = time.monotonic() + at_most_s
        while True:
            is_quiet = time.monotonic() > self._moved_at + _QUIET_AFTER_S
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUIET_POLL_S if is_quiet else self._poll_s):
                    await self._bell.wait()
                    await asyncio.sleep(_WRITERS_HEAD_START_S)
            moved = await self._store.database.without_blocking(self._moved)
            if moved:
                self._moved_at = time.monotonic()
            if moved or self._bell.is_set() or time.monotonic() >= deadline:
                self._bell.clear()
                return

    def _moved(self) -> bool:
        seen = self._seen
        with suppress(StoreUnavailable), self._store.read() as reader:
            self._seen = reader.revision()
        return self._seen != seen
