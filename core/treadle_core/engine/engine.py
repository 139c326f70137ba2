"""What a front end can ask of Treadle. Methods block, and are safe to call from any thread."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path

from treadle_core.config.settings import LiveSettings
from treadle_core.engine.admission import HALT, account_of, release_all
from treadle_core.engine.belongings import Belongings
from treadle_core.engine.births import new_loop, refuse_if_halted
from treadle_core.engine.luggage import Luggage
from treadle_core.engine.orders import check_can_run
from treadle_core.engine.plan import check_ceilings, plan, reconfigured
from treadle_core.engine.request import Request
from treadle_core.locks import is_held
from treadle_core.loop.budget import Budget
from treadle_core.loop.events import Control, Edited, Held, Released, Resume, Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Errand, Hold, Running, Tick
from treadle_core.origin import current_origin
from treadle_core.refusal import Refused
from treadle_core.store.opening import open_database
from treadle_core.store.reader import JobRecord, Reader
from treadle_core.store.roll import Member
from treadle_core.store.store import Store
from treadle_core.store.writer import Writer
from treadle_core.tick.daily_spend import DailySpend
from treadle_core.tick.folder import JobFolder
from treadle_core.workspace.git import Git, remote_access
from treadle_core.workspace.places import Workspace

log = logging.getLogger(__name__)


class Engine:
    def __init__(self, environ: Mapping[str, str], *, despite_errors: bool = False) -> None:
        self.settings = LiveSettings(environ, despite_errors=despite_errors)
        self.home = self.settings.last_good().home
        try:
            self.home.create()
        except OSError as error:
            raise Refused(
                f"Treadle cannot use its home folder: {error}. Set TREADLE_HOME."
            ) from None
        database = open_database(self.home, self.settings.last_good().env)
        self.store = Store(database, lambda: self.settings.last_good().mask)
        self._daily_spend = DailySpend(self.home.spend)
        # Set by the runner of a server.
        self.is_server = False

    @property
    def server_lock(self) -> Path:
        return self.home.locks / "server"

    @property
    def is_served(self) -> bool:
        if self.store.is_shared:
            return any(not member.has_expired for member in self.workers())
        return self.is_server or is_held(self.server_lock)

    def workers(self) -> list[Member]:
        with self.store.read() as store:
            return store.roll.members() if self.store.is_shared else []

    def worker_of(self, loop: Loop) -> str | None:
        with self.store.read() as store:
            return store.roll.worker_of(loop.id)

    def spent_today(self, store: Reader) -> Decimal:
        """Since midnight UTC, on all machines."""
        if self.store.is_shared:
            return store.tallies.spent_on(None, self.store.clock(), "UTC") + store.live_spend()
        return self._daily_spend.total()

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
        # A server or a worker elsewhere has an environment of its own, and will judge for itself.
        if not self.store.is_shared and (self.is_server or not self.is_served):
            check_can_run(spec, settings)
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
            files = self.belongings.attach(loop.id, request.attachments)
            store.add(loop := loop.but(spec=loop.spec.but(files=files)))
            store.hear(key, loop.id)
        log.info("Loop %s started", loop.id, extra={"loop": loop.id})
        return loop

    def find(self, prefix: str) -> Loop:
        with self.store.read() as store:
            ids = store.ids_starting_with(prefix.lower().removeprefix("treadle/") or "?")
            if len(ids) == 1:
                return store.loop(ids[0])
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
            return store.loop(loop_id)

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
        starts_again = (loop.baseline is None and loop.is_at_rest) or loop.reason == "baseline"
        if starts_again and (mended := reconfigured(config, loop.spec)):
            store.apply(loop.id, mended)
        if loop.reason == "rate_limit":
            store.set_hold(account_of(loop), None)
            for other in set(store.waiting_for("rate_limit")) - {loop.id}:
                store.apply(other, Released())

    def stop_all(self, by: str) -> list[Loop]:
        with self.writing() as store:
            live = store.live()
            for loop in live:
                # A child has ended already if its parent came first.
                with suppress(Refused):
                    store.apply(loop.id, Stop(by=by))
            return [store.loop(loop.id) for loop in live]

    def halt(self) -> list[Loop]:
        """Returns the loops that were running or queued."""
        hold = Hold(kind="halted")
        with self.writing() as store:
            store.set_hold(HALT, hold)
            return [store.apply(row.id, Held(hold=hold)) for row in store.active()]

    def unhalt(self) -> list[Loop]:
        """Returns the loops that go on."""
        with self.store.write() as store:
            if HALT not in store.holds(store.now):
                raise Refused("Treadle is not halted.")
            store.set_hold(HALT, None)
            return release_all(store, "halted")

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

    @property
    def luggage(self) -> Luggage:
        return Luggage(self.store.database, self.home, self.git)

    @property
    def belongings(self) -> Belongings:
        return Belongings(self.luggage, self.settings.last_good().mask)

    def workspace(self, loop_id: str) -> Workspace:
        return Workspace.at(self.home, loop_id)

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        """A transaction, after which the tick processes concerned are told."""
        with self.store.write() as store:
            yield store
        for loop in store.news.values():
            self.signal(loop)

    def signal(self, loop: Loop) -> None:
        """Reaches the tick process directly, so that Stop and steering work with no server."""
        if not isinstance(loop.state, Running) or isinstance(loop.state.job, Errand):
            return
        folder = JobFolder(self.workspace(loop.id).job(loop.jobs))
        if self.store.is_shared and not folder.lease.exists():
            # It runs on another machine, whose worker will see the change.
            return
        if loop.state.cut_for:
            folder.cut()
        elif isinstance(loop.state.job, Tick) and loop.messages_ever:
            # A message that cannot be handed in now still reaches the next tick.
            with suppress(OSError):
                folder.set_inbox(loop.unread)
