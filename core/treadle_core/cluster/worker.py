"""A machine that takes its share of the installation's jobs."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from treadle_core.engine.admission import Admission
from treadle_core.engine.launcher import Launcher
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.jobs import lease
from treadle_core.jobs.daily_spend import DailySpend
from treadle_core.locks import Lock
from treadle_core.logs import log_retry
from treadle_core.loop.model import Loop
from treadle_core.store.reader import Active, Reader
from treadle_core.store.writer import Writer
from .assignment import Assignment
from .capabilities import RepoReachability
from .engine import ClusterEngine
from .heartbeat import Heartbeat
from .job_queue import consume
from .placement import Placement
from .takeover import charge_lost_job, take_over
from .worker_registry import WorkerRegistry

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, engine: ClusterEngine) -> None:
        self._engine = engine
        self._heartbeat = Heartbeat(engine)
        self._repos = RepoReachability(engine)
        self._admission = Admission(engine)
        self._daily_spend = DailySpend(engine.home.spend)
        self._launcher = Launcher(engine.home.tick_errors, engine.fork_server)
        self._jobs: dict[tuple[str, int], tuple[Assignment, asyncio.Task[None]]] = {}
        self._beat_now = asyncio.Event()
        self._has_a_lease = asyncio.Event()
        self.name = self._heartbeat.name

    def drain(self) -> None:
        """Take no new job, and leave once those under way have ended."""
        self._heartbeat.is_draining = True
        self._beat_now.set()

    async def run(self, ready: Callable[[], None] = lambda: None) -> None:
        """Until it has drained. If it is cancelled, its ticks go on for as long as their lease."""
        if (lock := Lock.take(self._engine.home.locks / "worker")) is None:
            raise Refused(
                f"A worker is running in {self._engine.home.path}. Give each its own home."
            )
        with lock, closing(self._launcher), ThreadPoolExecutor(1) as thread:
            await asyncio.to_thread(self._heartbeat.join)
            async with asyncio.TaskGroup() as self._tasks:
                background = (
                    self._sweep(),
                    consume(self._engine.store, self.name, self._drive),
                    *(
                        self._engine.lead(name, work)
                        for service in self._engine.services
                        for name, work in service.background(None).items()
                    ),
                )
                running = [self._tasks.create_task(work) for work in background]
                ready()
                await self._beat_until_drained(thread)
                for task in (*running, *(task for _, task in self._jobs.values())):
                    task.cancel()

    async def _beat_until_drained(self, thread: ThreadPoolExecutor) -> None:
        """On a thread of its own, so that no slow clone can cost the worker its lease."""
        heartbeat, run = self._heartbeat, asyncio.get_running_loop().run_in_executor
        while True:
            self._beat_now.clear()
            known = dict(self._jobs)
            try:
                own = await run(thread, heartbeat.beat, self._repos.found)
                self._has_a_lease.set()
                for (loop_id, job), (assignment, task) in known.items():
                    if own.get(loop_id) == job:
                        self._extend(assignment, heartbeat.lease_until)
                    elif not assignment.folder.has_result:
                        task.cancel()
                if heartbeat.is_draining and not own and await run(thread, heartbeat.leave):
                    return
            except StoreUnavailable as error:
                log.error("%s", error)
            with suppress(TimeoutError):
                async with asyncio.timeout(heartbeat.timing.beat_s):
                    await self._beat_now.wait()

    async def _drive(self, loop_id: str, job: int) -> None:
        """The queue's task. A job that is delivered again joins the run that is under way."""
        await self._has_a_lease.wait()
        # From before the look, so that it cannot outlast a takeover which the look did not see.
        until = self._heartbeat.lease_until
        loop = await asyncio.to_thread(self._if_own, loop_id, job)
        if loop and (key := (loop_id, job)) not in self._jobs:
            assignment = Assignment(self._engine, self.name, loop)
            self._extend(assignment, until)
            task = self._tasks.create_task(
                assignment.carry_out(self._launcher, self._jobs, self._admit)
            )
            task.add_done_callback(lambda _: self._jobs.pop(key))
            self._jobs[key] = assignment, task
        if (loop_id, job) in self._jobs:
            await asyncio.wait([self._jobs[loop_id, job][1]])

    def _if_own(self, loop_id: str, job: int) -> Loop | None:
        with self._engine.store.read() as store:
            loop = store.loop(loop_id)
            is_own = loop.jobs == job == WorkerRegistry(store).running_on(self.name).get(loop_id)
        return loop if is_own else None

    def _extend(self, assignment: Assignment, until: float) -> None:
        # A disk that is full lets the lease run out, which is as it should be.
        with suppress(OSError):
            assignment.folder.path.mkdir(parents=True, exist_ok=True)
            lease.extend(assignment.folder.lease, until)

    async def _sweep(self) -> None:
        with self._engine.store.changes() as changes:
            while True:
                assignments = [assignment for assignment, _ in self._jobs.values()]
                try:
                    repos = await asyncio.to_thread(self._look, assignments)
                    for repo in self._repos.take_due(repos):
                        self._tasks.create_task(self._try_out(repo))
                except Exception as error:
                    log_retry(log, "Cannot look for work", error)
                await changes.wait(self._heartbeat.timing.beat_s)

    async def _try_out(self, repo: str) -> None:
        await self._repos.try_out(repo)
        self._beat_now.set()

    def _look(self, assignments: list[Assignment]) -> set[str]:
        """Returns the repositories of the loops that have no worker."""
        with self._engine.store.read() as store:
            active = {row.id: row for row in store.active()}
            registry = WorkerRegistry(store)
            lost = registry.lost_by(self.name)
            dead = [worker.name for worker in registry.workers() if worker.has_expired]
            self._daily_spend.agree_with(self._engine.spent_today(store))
            has_work = self._may_have_work(store, [*active.values()])
            free = [store.loop(row.id) for row in active.values() if row.worker is None]
        for assignment in assignments:
            if row := active.get(assignment.loop.id):
                assignment.pass_on_news(row)
        for job in lost:
            charge_lost_job(self._engine, job)
        if has_work or dead:
            with self._engine.writing() as writer:
                for name in dead if self._heartbeat.can_judge_others else ():
                    take_over(writer, name)
                self._admit(writer)
        return {loop.spec.repo for loop in free if loop.spec.repo}

    def _may_have_work(self, store: Reader, active: list[Active]) -> bool:
        """Found by reading, so that a worker with nothing to take does not queue to write."""
        slots = self._engine.settings.last_good().config.limits.max_running
        has_a_slot = sum(row.worker == self.name and row.takes_a_slot for row in active) < slots
        return (
            self._admission.has_a_new_limit
            or bool(store.due(self._engine.store.clock()))
            or any(row.worker is None if row.state == "running" else has_a_slot for row in active)
        )

    def _admit(self, store: Writer) -> None:
        if self._heartbeat.is_draining:
            WorkerRegistry(store).drain(self.name)
        placement = Placement(store, self.name, stale_after_s=self._heartbeat.timing.quiet_s)
        self._admission.admit(store, placement)
        placement.adopt_instant_jobs()
