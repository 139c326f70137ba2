"""The engine of an installation whose machines share a database, and no disk."""

from collections.abc import Collection, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from decimal import Decimal

from treadle_core.config.settings import LiveSettings
from treadle_core.engine.engine import Engine
from treadle_core.engine.hooks import LeaderTask
from treadle_core.engine.loop_files import LoopFiles
from treadle_core.engine.worker_info import WorkerInfo
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.events import Event
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.store.database import Database
from treadle_core.store.reader import Reader
from treadle_core.store.writer import StoreHooks, Writer
from .leader_election import Leadership
from .loop_files import SharedLoopFiles
from .worker_registry import WorkerRegistry
from .workspace_sync import WorkspaceSync


class ClusterEngine(Engine):
    def __init__(self, settings: LiveSettings, database: Database, fork_server: str) -> None:
        super().__init__(settings, database, fork_server)
        self.store.hooks.append(_Dispatch())

    @property
    def sync(self) -> WorkspaceSync:
        return WorkspaceSync(self.store.database, self.home, self.git)

    @property
    def files(self) -> LoopFiles:
        return SharedLoopFiles(self.sync, self.settings.last_good().mask)

    @property
    def is_served(self) -> bool:
        return any(not worker.has_expired for worker in self.workers())

    @property
    def lacks_workers(self) -> bool:
        return not self.is_served

    def workers(self) -> list[WorkerInfo]:
        with self.registry() as registry:
            return registry.workers()

    def worker_of(self, loop: Loop) -> str | None:
        with self.registry() as registry:
            return registry.worker_of(loop.id)

    @contextmanager
    def registry(self) -> Iterator[WorkerRegistry]:
        """Outside any transaction, since heartbeats and leases must not queue behind writers."""
        with self.store.read() as store:
            yield WorkerRegistry(store)

    def spent_today(self, store: Reader) -> Decimal:
        return store.stats.spent_on(None, self.store.clock(), "UTC") + store.live_spend()

    def driving(
        self, only: Collection[str] | None = None, *, admits: bool = True
    ) -> AbstractAsyncContextManager[None]:
        return nullcontext()

    def check_can_run(self, spec: Spec) -> None:
        """Each worker has an environment of its own, and will judge for itself."""

    def catch_up(self, store: Writer) -> None:
        """Without the database, nothing can be asked of a job on another machine."""

    def warnings(self) -> Iterator[str]:
        if self.home.database.exists():
            yield "This home's SQLite loops are not in Postgres. `treadle migrate` moves them."

    async def lead(self, name: str, work: LeaderTask) -> None:
        await super().lead(name, lambda: Leadership(self, name).hold(work))

    def signal(self, loop: Loop) -> None:
        """A job with no lease here runs on another machine, whose worker will see the change."""
        if JobFolder(self.workspace(loop.id).job(loop.jobs)).lease.exists():
            super().signal(loop)


class _Dispatch(StoreHooks):
    def after_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> None:
        if after.jobs != before.jobs:
            # Imported here, because only the extra `postgres` brings what it needs.
            from .job_queue import dispatch

            dispatch(store, after)
