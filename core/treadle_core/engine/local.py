"""The engine of an installation on one machine."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from decimal import Decimal
from functools import cached_property

from treadle_core.jobs.daily_spend import DailySpend
from treadle_core.locks import is_held
from treadle_core.loop.spec import Spec
from treadle_core.store.reader import Reader
from .build_job_input import check_can_run
from .engine import Engine
from .loop_files import LoopFiles
from .runner import Runner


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
        if only is None:
            self.is_server = True
        try:
            async with asyncio.TaskGroup() as tasks:
                runner = tasks.create_task(Runner(self, only, admits=admits).run())
                yield
                runner.cancel()
        finally:
            self.is_server = self.is_server and only is not None

    def check_can_run(self, spec: Spec) -> None:
        """A server elsewhere has an environment of its own, and will judge for itself."""
        if self.is_server or not self.is_served:
            check_can_run(spec, self.settings.strict())
