"""The engine of an installation on one machine."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, nullcontext
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property, partial

from treadle_core.jobs.daily_spend import DailySpend
from treadle_core.locks import is_held
from treadle_core.loop.events import Control, Edited, Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from .engine import Engine
from .holds import halt_all, stop_each
from .loop_files import LoopFiles
from .unrecorded import Order, killing_if_unrecorded, unrecorded_orders


class LocalEngine(Engine):
    """With SQLite: a server or a terminal on this machine drives the loops."""

    # Whether this process drives them all.
    is_server = False

    @property
    def files(self) -> LoopFiles:
        return LoopFiles(self.home, self.git, self.settings.last_good().mask)

    @property
    def is_served(self) -> bool:
        return self.is_server or is_held(self.server_lock)

    def spent_today(self, store: Reader) -> Decimal:
        return self._daily_spend.total()

    @cached_property
    def _daily_spend(self) -> DailySpend:
        return DailySpend(self.home.spend)

    @asynccontextmanager
    async def driving(
        self, only: Collection[str] | None = None, *, admits: bool = True
    ) -> AsyncIterator[None]:
        from .runner import Runner

        if only is None:
            self.is_server = True
        try:
            async with asyncio.TaskGroup() as tasks:
                runner = tasks.create_task(Runner(self, only, admits=admits).run())
                yield
                runner.cancel()
        finally:
            self.is_server = self.is_server and only is not None

    def control(self, loop_id: str, *events: Control | Edited, key: str | None = None) -> Loop:
        stops = [Order(False, loop_id, event.by) for event in events if isinstance(event, Stop)]
        with killing_if_unrecorded(self.home, stops[0]) if stops else nullcontext():
            return super().control(loop_id, *events, key=key)

    def stop_all(self, by: str) -> list[Loop]:
        with killing_if_unrecorded(self.home, Order(False, "", by)):
            return super().stop_all(by)

    def halt(self, by: str = "") -> list[Loop]:
        with killing_if_unrecorded(self.home, Order(True, "", by)):
            return super().halt(by)

    def catch_up(self, store: Writer) -> None:
        for note, order in unrecorded_orders(self.home).items():
            if order.is_a_halt:
                halt_all(store, order.by)
            else:
                asked_at = datetime.fromtimestamp(note.stat().st_mtime, UTC)
                live = (loop for loop in store.live() if loop.created_at <= asked_at)
                stop_each(store, [x.id for x in live if x.id.startswith(order.loop)], order.by)
            store.once_committed.append(partial(note.unlink, missing_ok=True))

    def check_can_run(self, spec: Spec) -> None:
        """A server elsewhere has an environment of its own, and will judge for itself."""
        if self.is_server or not self.is_served:
            from .build_job_input import check_can_run

            check_can_run(spec, self.settings.strict())
