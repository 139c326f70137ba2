"""What a front end can ask of Treadle. Methods block, and are safe to call from any thread."""

import asyncio
import logging
import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from decimal import Decimal
from pathlib import Path

from treadle_core.config.settings import LiveSettings
from treadle_core.errors import Refused
from treadle_core.jobs.folder import JobFolder
from treadle_core.locks import Lock, is_held
from treadle_core.loop.budget import Budget
from treadle_core.loop.events import Control, Edited, Finished, Released, Resume, Say
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import first_notes
from treadle_core.loop.outcomes import RateLimited
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import (
    DoubtfulCheck,
    HaltHold,
    InstantJob,
    RateLimitHold,
    Running,
    Tick,
)
from treadle_core.origin import Origin, current_origin
from treadle_core.store.database import Database
from treadle_core.store.reader import JobRecord, Reader
from treadle_core.store.store import Store
from treadle_core.store.writer import Writer
from treadle_core.workspace.git import Git, remote_access
from treadle_core.workspace.layout import Workspace
from .ceilings import Ceilings
from .holds import HALT, account_of, halt_all, refuse_if_halted, release_all, stop_each
from .hooks import LeaderTask, Service
from .loop_files import LoopFiles
from .plan import check_ceilings, plan, reconfigured
from .request import Request
from .worker_info import WorkerInfo

log = logging.getLogger(__name__)

_TRY_TO_LEAD_EVERY_S = 1
# Someone is waiting, and most often only for a few hundredths of a second.
_WIND_DOWN_POLL_S = 0.02
# Letters and digits in turn, so that an id is never a word or a number.
_ID_ALPHABETS = ("abcdefghjkmnpqrstuvwxyz", "23456789") * 3


class Engine(ABC):
    """`LocalEngine` drives loops on this machine, and `ClusterEngine` leaves that to workers."""

    def __init__(self, settings: LiveSettings, database: Database, fork_server: str) -> None:
        self.settings = settings
        self.home = settings.last_good().home
        self.store = Store(database, lambda: settings.last_good().mask)
        self.fork_server = fork_server
        self.services: list[Service] = []
        self.store.hooks += [Ceilings(settings)]

    def add(self, *services: Service) -> None:
        self.services += services
        self.store.hooks += services

    @property
    @abstractmethod
    def files(self) -> LoopFiles: ...

    @property
    @abstractmethod
    def is_served(self) -> bool:
        """Whether anything drives all loops."""

    @abstractmethod
    def spent_today(self, store: Reader) -> Decimal:
        """Since midnight UTC, on all machines."""

    @abstractmethod
    def driving(
        self, only: Collection[str] | None = None, *, admits: bool = True
    ) -> AbstractAsyncContextManager[None]:
        """Do this process's part in driving these loops, or all. Jobs outlive the block."""

    @abstractmethod
    def check_can_run(self, spec: Spec) -> None:
        """Raises `Refused` if this process would run the loop, and could not."""

    def workers(self) -> list[WorkerInfo]:
        return []

    def worker_of(self, loop: Loop) -> str | None:
        return None

    @property
    def lacks_workers(self) -> bool:
        """Whether no loop can move until someone starts a worker."""
        return False

    def warnings(self) -> Iterator[str]:
        """What whoever gives a command should know of this installation."""
        yield from ()

    async def lead(self, name: str, work: LeaderTask) -> None:
        """Do `work` once no other process does, until cancelled. Each new turn begins it afresh."""
        while not (lock := Lock.take(self.home.locks / name)):
            await asyncio.sleep(_TRY_TO_LEAD_EVERY_S)
        with lock:
            await work()

    @property
    def server_lock(self) -> Path:
        return self.home.locks / "server"

    def claim_file(self, loop_id: str) -> Path:
        """Whoever holds its lock drives the loop."""
        return self.home.locks / loop_id

    def is_driven(self, loop_id: str) -> bool:
        return self.is_served or is_held(self.claim_file(loop_id))

    def plan(self, request: Request) -> tuple[Spec, Budget]:
        """What `start` would do, or its refusal."""
        origin, settings = current_origin(), self.settings.strict()
        if request.thread and not (request.channel or origin.channel):
            raise Refused("--thread needs --channel, to say where that thread is.")
        spec, budget = plan(request, settings, request.channel or origin.channel)
        self.check_can_run(spec)
        return spec, budget

    def start(self, request: Request, key: str | None = None) -> Loop:
        """A request that comes again with the same `key` gets the loop that it started before."""
        origin, (spec, budget) = current_origin(), self.plan(request)
        if request.channel or request.thread:
            channel = request.channel or origin.channel
            origin = origin.but(channel=channel, thread=request.thread, message=None)
        with self.writing() as store:
            if key and (earlier := store.heard_by(key)):
                return earlier
            refuse_if_halted(store, store.now)
            loop = new_loop(store, origin, spec, budget)
            files = self.files.attach(loop.id, request.attachments)
            store.add(loop := loop.but(spec=loop.spec.but(files=files)))
            store.hear(key, loop.id)
        log.info("Loop %s started", loop.id, extra={"loop": loop.id})
        return loop

    def find(self, prefix: str, *, is_whole: bool = True) -> Loop:
        with self.store.read() as store:
            ids = store.ids_starting_with(prefix.lower().removeprefix("treadle/") or "?")
            if len(ids) == 1:
                return store.loop(ids[0], is_whole=is_whole)
        if ids:
            raise Refused(f"“{prefix}” fits several loops: {', '.join(ids)}. Give more of the id.")
        raise Refused(f"There is no loop “{prefix}”. `list --all` shows them all.")

    def has_loop(self, prefix: str) -> bool:
        with self.store.read() as store:
            return bool(store.ids_starting_with(prefix.lower()))

    def live(self, limit: int | None = None) -> list[Loop]:
        with self.store.read() as store:
            return store.live(limit)

    def latest(self, limit: int | None = None) -> list[Loop]:
        with self.store.read() as store:
            return store.latest(limit)

    def control(self, loop_id: str, *events: Control | Edited, key: str | None = None) -> Loop:
        """All of the events or none. Nothing happens for a `key` that has been heard before."""
        with self.writing() as store:
            for event in () if key and store.has_heard(key) else events:
                if isinstance(event, Resume):
                    self._before_resume(store, store.loop(loop_id), event)
                store.apply(loop_id, event)
                log.info("Loop %s: %s", loop_id, event.kind, extra={"loop": loop_id})
            store.hear(key, loop_id)
            return store.loop(loop_id, is_whole=not all(isinstance(one, Say) for one in events))

    def has_heard(self, key: str) -> bool:
        with self.store.read() as store:
            return store.has_heard(key)

    def note_heard(self, key: str) -> bool:
        """For a message that changed no loop. False if it had been heard before."""
        with self.store.write() as store:
            return store.hear(key, None)

    def _before_resume(self, store: Writer, loop: Loop, event: Resume) -> None:
        config = self.settings.strict().config
        check_ceilings(config, event.max_ticks, event.max_cost)
        starts_again = (loop.baseline is None and loop.is_at_rest) or loop.waits_for(DoubtfulCheck)
        if starts_again and (mended := reconfigured(config, loop.spec)):
            store.apply(loop.id, mended)
        if isinstance(hold := loop.hold, RateLimitHold):
            store.set_hold(account_of(loop), None)
            for other in set(store.waiting_for(hold)) - {loop.id}:
                store.apply(other, Released())

    def record(self, store: Writer, loop_id: str, finished: Finished) -> None:
        """Take a job's result into the store."""
        self.catch_up(store)
        for service in self.services:
            service.before_result(store, loop_id)
        if isinstance(end := getattr(finished.outcome, "end", None), RateLimited):
            store.set_hold(account_of(store.loop(loop_id)), RateLimitHold(until=end.until))
        store.apply(loop_id, finished)

    @abstractmethod
    def catch_up(self, store: Writer) -> None:
        """Record what was asked for while that could not be done."""

    def stop_all(self, by: str) -> list[Loop]:
        with self.writing() as store:
            ids = [row.id for row in store.live()]
            stop_each(store, ids, by)
            return [store.loop(loop_id) for loop_id in ids]

    def halt(self, by: str = "") -> list[Loop]:
        """Returns the loops that were running or queued."""
        with self.writing() as store:
            return halt_all(store, by)

    def unhalt(self) -> list[Loop]:
        """Returns the loops that go on."""
        with self.store.write() as store:
            if HALT not in store.holds(store.now):
                raise Refused("Treadle is not halted.")
            store.set_hold(HALT, None)
            return release_all(store, HaltHold())

    @property
    def is_halted(self) -> bool:
        with self.store.read() as store:
            return HALT in store.holds(self.store.clock())

    def history(self, loop: Loop, after_job: int = 0) -> list[JobRecord]:
        with self.store.read() as store:
            return store.jobs(loop.id, after_job)

    @property
    def git(self) -> Git:
        """With the operator's access to remotes."""
        return Git(remote_access(self.settings.last_good().env))

    def workspace(self, loop_id: str) -> Workspace:
        return Workspace.at(self.home, loop_id)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """A transaction, after which the job processes concerned are told."""
        with self.store.write() as store:
            yield store
        for loop in store.news.values():
            self.signal(loop)

    def signal(self, loop: Loop) -> None:
        """Reaches the job process directly, so that Stop and steering work with no server."""
        if not isinstance(loop.state, Running) or isinstance(loop.state.job, InstantJob):
            return
        folder = JobFolder(self.workspace(loop.id).job(loop.jobs))
        if loop.state.cut_for:
            folder.cut()
        elif isinstance(loop.state.job, Tick) and loop.messages_ever:
            # A message that cannot be handed in now still reaches the next tick.
            with suppress(OSError):
                folder.set_inbox(loop.unread, is_whole=not loop.left_out.messages)

    async def wind_down(self, loops: Collection[Loop]) -> list[Loop]:
        """Stay until the processes of these and their children are gone, and the branches there."""
        ids = [loop.id for loop in loops]
        with self.store.read() as store:
            ids += [row.id for row in store.active() if row.parent in ids]
        async with self.driving(ids, admits=False):
            with self.store.changes(_WIND_DOWN_POLL_S) as changes:
                while any(self.find(one).is_winding_down for one in ids) and not self.lacks_workers:
                    await changes.wait(1)
        return [self.find(loop.id) for loop in loops]


def new_loop(store: Writer, origin: Origin, spec: Spec, budget: Budget) -> Loop:
    while store.ids_starting_with(loop_id := "".join(map(secrets.choice, _ID_ALPHABETS))):
        pass
    notes, now = first_notes(spec.goal), store.now
    loop = Loop(
        id=loop_id, origin=origin, spec=spec, budget=budget, notes=notes, created_at=now, since=now
    )
    return created(store, loop)


def created(store: Writer, loop: Loop) -> Loop:
    """With what each feature makes of its spec."""
    for hooks in store.hooks:
        loop = hooks.on_create(store, loop)
    return loop
