"""Sees one job through to its result, whether it is new, under way, or was left half done."""

import asyncio
import socket
import time
from collections.abc import Sized
from contextlib import suppress

from treadle_core.config.settings import Settings
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.jobs.folder import JobFolder
from treadle_core.jobs.job_input import JobInput
from treadle_core.locks import Lock
from treadle_core.loop.events import Finished, Progressed
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import ClosingJob, Running
from treadle_core.sandbox.supervisor import end_tagged
from .build_agent import agent_for
from .build_job_input import build_job_input
from .engine import Engine
from .holds import agent_at_work
from .launcher import Launcher

# One to do the job, and the rest to salvage it if that process dies.
MAX_LAUNCHES = 4
_LOOK_EVERY_S = 0.5
# On a worker, each request to a model waits until it has been reported.
_ANSWER_WITHIN_S = 0.1
_REPORTS_PER_S = 20


class JobDriver:
    def __init__(self, engine: Engine, launcher: Launcher, loop: Loop, peers: Sized) -> None:
        assert isinstance(loop.state, Running)
        self._engine = engine
        self._launcher = launcher
        self._loop = loop
        self._running = loop.state
        self._progress = loop.state.progress
        self._folder = JobFolder(engine.workspace(loop.id).job(loop.jobs))
        self._peers = peers
        self._is_leased = self._folder.lease.exists()
        self._reported_at = time.monotonic()
        self._launches = 0
        self._link: socket.socket | None = None

    async def result(self) -> Finished:
        self._folder.path.mkdir(parents=True, exist_ok=True)
        if self._running.cut_for:
            self._engine.signal(self._loop)
        services = self._engine.services
        for service in services:
            await service.before_job(self._loop)
        beside = [asyncio.create_task(one.during_job(self._loop, self._folder)) for one in services]
        try:
            while not (result := self._folder.result() or await self._launch_if_not_running()):
                await self._wait()
                await self._report_progress()
                for task in filter(asyncio.Task.done, beside):
                    # Raises its error, if it has one.
                    task.result()
        finally:
            self._close_link()
            for task in beside:
                task.cancel()
        return result

    async def _launch_if_not_running(self) -> Finished | None:
        lock = Lock.take(self._folder.lock)
        if lock is None:
            return None
        with lock:
            if result := self._folder.result():
                return result
            if self._folder.has_lost_its_lease:
                return None
            if self._launches == MAX_LAUNCHES:
                detail = f"The job process keeps dying. Is the disk full? See {self._launcher.log}."
                return await self._give_up(Failed(cause="internal", detail=detail))
            self._launches += 1
            self._close_link()
            env = self._engine.settings.last_good().env
            lease = self._folder.lease if self._is_leased else None
            try:
                self._link = await self._launcher.launch(self._input, env, lock, lease)
            except StoreUnavailable:
                raise
            except Refused as refusal:
                return await self._give_up(Failed(cause="agent", detail=str(refusal)))
        return None

    def _input(self) -> JobInput:
        settings, agent = self._engine.settings.last_good(), None
        if self._running.job.role:
            try:
                self._refuse_an_untimely_closing_job(settings)
                agent = agent_for(self._loop.spec.but(agent=agent_at_work(self._loop)), settings)
            except Refused as refusal:
                # Work that was begun can be salvaged without an agent.
                if isinstance(refusal, StoreUnavailable) or not self._folder.started():
                    raise
        job_input = build_job_input(self._loop, settings, agent)
        with self._engine.store.read() as store:
            for service in self._engine.services:
                job_input = service.add_to_input(store, job_input, settings)
            return job_input.but(known_hosts=store.hosts.of(self._loop.scope))

    def _refuse_an_untimely_closing_job(self, settings: Settings) -> None:
        """It does not queue like other jobs that spend, since the ending must not wait for that."""
        if isinstance(self._running.job, ClosingJob):
            with self._engine.store.read() as store:
                spent = self._engine.spent_today(store)
            if self._engine.is_halted or spent >= settings.config.limits.daily_cost:
                raise Refused("Nothing may be spent now.")

    async def _give_up(self, failed: Failed) -> Finished:
        if started := self._folder.started():
            await asyncio.to_thread(end_tagged, started.tag)
        return Finished(job=self._loop.jobs, outcome=failed, cost=self._folder.last_entry().cost)

    async def _wait(self) -> None:
        """A job that this process launched says when it ends. Any other is polled."""
        if self._link is None:
            await asyncio.sleep(_LOOK_EVERY_S / 4)
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_WITHIN_S if self._is_leased else _LOOK_EVERY_S):
                with suppress(ConnectionError):
                    await asyncio.get_running_loop().sock_recv(self._link, 1)
            self._close_link()

    async def _report_progress(self) -> None:
        """Drivers share one allowance of writes, so chatty agents cannot swamp the store."""
        pause = max(_LOOK_EVERY_S / 2, len(self._peers) / _REPORTS_PER_S)
        is_awaited = (
            self._is_leased and self._folder.last_entry().requests > self._folder.acknowledged
        )
        if time.monotonic() < self._reported_at + pause and not is_awaited:
            return
        self._reported_at = time.monotonic()
        progress = self._folder.progress()
        if self._folder.has_result or (progress == self._progress and not is_awaited):
            return
        self._progress = progress
        await asyncio.to_thread(self._store, Progressed(job=self._loop.jobs, progress=progress))

    def _store(self, event: Progressed) -> None:
        with self._engine.store.write() as store:
            loop = store.apply(self._loop.id, event)
        if self._is_leased and isinstance(loop.state, Running) and loop.jobs == event.job:
            self._folder.acknowledge(event.progress.requests)

    def _close_link(self) -> None:
        if self._link:
            self._link.close()
            self._link = None
