"""Sees one job through to its result, whether it is new, under way, or was left half done."""

import asyncio
import socket
import time
from collections.abc import Sized
from contextlib import suppress

from treadle_core.config.settings import Settings
from treadle_core.engine.admission import agent_at_work, left_to
from treadle_core.engine.engine import Engine
from treadle_core.engine.launcher import Launcher
from treadle_core.engine.offspring import hand_back, start_children
from treadle_core.engine.orders import agent_for, order_for
from treadle_core.locks import Lock
from treadle_core.loop.events import Finished, Progressed
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import AgentWork, Reflect, Running
from treadle_core.refusal import Refused
from treadle_core.sandbox.supervisor import end_marked
from treadle_core.store.database import StoreUnavailable
from treadle_core.store.library.recall import knowledge_for
from treadle_core.tick.folder import JobFolder
from treadle_core.tick.order import Order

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
        self._children_started = 0
        self._bell: socket.socket | None = None

    async def result(self) -> Finished:
        self._folder.path.mkdir(parents=True, exist_ok=True)
        if self._loop.reason == "stopping":
            self._engine.signal(self._loop)
        if self._loop.children:
            await asyncio.to_thread(hand_back, self._engine, self._loop)
        try:
            while not (result := self._folder.result() or await self._launch_if_unmanned()):
                await self._wait()
                await self._report_progress()
                await self._start_children()
        finally:
            self._drop_bell()
        return result

    async def _launch_if_unmanned(self) -> Finished | None:
        lock = Lock.take(self._folder.lock)
        if lock is None:
            return None
        with lock:
            if result := self._folder.result():
                return result
            if self._folder.has_lost_its_lease:
                return None
            if self._launches == MAX_LAUNCHES:
                detail = (
                    f"The tick process keeps dying. Is the disk full? See {self._launcher.log}."
                )
                return await self._give_up(Failed(cause="internal", detail=detail))
            try:
                order = self._order()
            except StoreUnavailable:
                raise
            except Refused as refusal:
                return await self._give_up(Failed(cause="agent", detail=str(refusal)))
            self._launches += 1
            self._drop_bell()
            self._bell = await self._launcher.launch(
                order, lock, self._folder.lease if self._is_leased else None
            )
        return None

    def _order(self) -> Order:
        settings, agent = self._engine.settings.last_good(), None
        if isinstance(self._running.job, AgentWork | Reflect):
            try:
                self._refuse_an_untimely_reflection(settings)
                agent = agent_for(self._loop.spec.but(agent=agent_at_work(self._loop)), settings)
            except Refused as refusal:
                # Work that was begun can be salvaged without an agent.
                if isinstance(refusal, StoreUnavailable) or not self._folder.started():
                    raise
        with self._engine.store.read() as store:
            knowledge, duty = knowledge_for(store.lessons, self._loop), self._loop.spec.duty
            ceiling = left_to(duty, store, self._engine.store.clock()) if duty else None
            known_hosts = store.hosts.of(self._loop.scope)
        if ceiling and self._loop.lane:
            ceiling /= self._loop.lane.of
        order = order_for(self._loop, settings, agent)
        return order.but(knowledge=knowledge, ceiling=ceiling, known_hosts=known_hosts)

    def _refuse_an_untimely_reflection(self, settings: Settings) -> None:
        """It does not queue like other jobs that spend, since the ending must not wait for that."""
        if isinstance(self._running.job, Reflect):
            with self._engine.store.read() as store:
                spent = self._engine.spent_today(store)
            if self._engine.is_halted or spent >= settings.config.limits.daily_cost:
                raise Refused("Nothing may be spent now.")

    async def _give_up(self, failed: Failed) -> Finished:
        if started := self._folder.started():
            await asyncio.to_thread(end_marked, started.mark)
        return Finished(job=self._loop.jobs, outcome=failed, cost=self._folder.last_entry().cost)

    async def _wait(self) -> None:
        """A job that this process launched rings when it ends. Any other is polled."""
        if self._bell is None:
            await asyncio.sleep(_LOOK_EVERY_S / 4)
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_WITHIN_S if self._is_leased else _LOOK_EVERY_S):
                with suppress(ConnectionError):
                    await asyncio.get_running_loop().sock_recv(self._bell, 1)
            self._drop_bell()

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

    async def _start_children(self) -> None:
        if (asked := len(self._folder.child_requests())) > self._children_started:
            await asyncio.to_thread(self._store_children)
            self._children_started = asked

    def _store_children(self) -> None:
        with self._engine.writing() as store:
            start_children(self._engine, store, self._loop.id)

    def _store(self, event: Progressed) -> None:
        with self._engine.store.write() as store:
            loop = store.apply(self._loop.id, event)
        if self._is_leased and isinstance(loop.state, Running) and loop.jobs == event.job:
            self._folder.acknowledge(event.progress.requests)

    def _drop_bell(self) -> None:
        if self._bell:
            self._bell.close()
            self._bell = None
