"""What a front end can ask of Treadle. Methods block, and are safe to call from any thread."""

import logging
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from treadle_core.config.settings import LiveSettings
from treadle_core.engine.admission import HALT, account_of, release_all
from treadle_core.engine.orders import check_can_run
from treadle_core.engine.plan import check_ceilings, plan
from treadle_core.engine.request import Request
from treadle_core.locks import is_held
from treadle_core.loop.events import Control, Held, Resume, Say, Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Hold, Running
from treadle_core.origin import current_origin
from treadle_core.refusal import Refused
from treadle_core.store.reader import JobRecord, Reader
from treadle_core.store.store import Store
from treadle_core.tick.folder import JobFolder
from treadle_core.tick.state_file import first_notes
from treadle_core.workspace.git import Git, remote_access
from treadle_core.workspace.places import Workspace
from treadle_core.workspace.vault import Vault

log = logging.getLogger(__name__)

MAX_MESSAGE_CHARACTERS = 8_000


class Engine:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.settings = LiveSettings(environ)
        self.home = self.settings.last_good().home
        try:
            self.home.create()
        except OSError as error:
            raise Refused(
                f"Treadle cannot use its home folder: {error}. Set TREADLE_HOME."
            ) from None
        self.store = Store(self.home.database)
        # Set by the runner of a server.
        self.is_server = False

    @property
    def server_lock(self) -> Path:
        return self.home.locks / "server"

    @property
    def is_served(self) -> bool:
        return self.is_server or is_held(self.server_lock)

    def claim_file(self, loop_id: str) -> Path:
        """Whoever holds its lock drives the loop."""
        return self.home.locks / loop_id

    def is_driven(self, loop_id: str) -> bool:
        return self.is_served or is_held(self.claim_file(loop_id))

    def start(self, request: Request, key: str | None = None) -> Loop:
        """A request that comes again with the same `key` gets the loop that it started before."""
        origin, settings = current_origin(), self.settings.strict()
        if request.thread and not (request.channel or origin.channel):
            raise Refused("--thread needs --channel, to say where that thread is.")
        spec, budget = plan(request, settings, request.channel or origin.channel)
        if request.channel or request.thread:
            channel = request.channel or origin.channel
            origin = origin.but(channel=channel, thread=request.thread, message=None)
        # A server elsewhere has an environment of its own, and will judge for itself.
        if self.is_server or not self.is_served:
            check_can_run(spec, settings)
        with self.store.write() as store:
            if key and (earlier := store.started_by(key)):
                return earlier
            if HALT in store.holds(store.now):
                raise Refused("Treadle is halted, and starts no loop until someone says `unhalt`.")
            loop = Loop(
                id=_unused_id(store),
                origin=origin,
                spec=spec,
                budget=budget,
                notes=first_notes(spec.goal),
                created_at=store.now,
                since=store.now,
            )
            store.add(loop, key)
        log.info("Loop %s started", loop.id)
        return loop

    def find(self, prefix: str) -> Loop:
        with self.store.read() as store:
            ids = store.ids_starting_with(prefix.lower().removeprefix("treadle/") or "?")
            if len(ids) == 1:
                return store.loop(ids[0])
        if ids:
            raise Refused(f"“{prefix}” fits several loops: {', '.join(ids)}. Give more of the id.")
        raise Refused(f"There is no loop “{prefix}”. `list --all` shows them all.")

    def live(self) -> list[Loop]:
        with self.store.read() as store:
            return store.live()

    def latest(self, limit: int | None = None) -> list[Loop]:
        with self.store.read() as store:
            return store.latest(limit)

    def control(self, loop_id: str, event: Control) -> Loop:
        if isinstance(event, Resume):
            check_ceilings(self.settings.strict().config, event.max_ticks, event.max_cost)
        if isinstance(event, Say) and len(event.text) > MAX_MESSAGE_CHARACTERS:
            raise Refused(f"A message may have {MAX_MESSAGE_CHARACTERS:,} characters at most.")
        with self.store.write() as store:
            before = store.loop(loop_id)
            loop = store.apply(loop_id, event)
            if isinstance(event, Resume) and before.reason == "rate_limit":
                store.set_hold(account_of(loop), None)
                release_all(store, "rate_limit")
        log.info("Loop %s: %s", loop_id, event.kind)
        self.cut_if_asked(loop)
        return loop

    def stop_all(self, by: str) -> list[Loop]:
        with self.store.write() as store:
            stopped = [store.apply(loop.id, Stop(by=by)) for loop in store.live()]
        for loop in stopped:
            self.cut_if_asked(loop)
        return stopped

    def halt(self) -> list[Loop]:
        """Returns the loops that were running or queued."""
        hold = Hold(kind="halted")
        with self.store.write() as store:
            store.set_hold(HALT, hold)
            held = [store.apply(row.id, Held(hold=hold)) for row in store.active()]
        for loop in held:
            self.cut_if_asked(loop)
        return held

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
            return HALT in store.holds(datetime.now(UTC))

    def history(self, loop: Loop, after_job: int = 0) -> list[JobRecord]:
        with self.store.read() as store:
            return store.jobs(loop.id, after_job)

    def diff(self, loop: Loop) -> str:
        if loop.baseline is None or loop.checkpoint is None:
            return ""
        git = Git(remote_access(self.settings.last_good().env))
        vault = Vault(self.workspace(loop.id).vault, git)
        patch = vault.diff(loop.baseline.start.commit, loop.checkpoint.commit)
        return self.settings.last_good().mask(patch)

    def workspace(self, loop_id: str) -> Workspace:
        return Workspace(self.home.workspaces / loop_id)

    def cut_if_asked(self, loop: Loop) -> None:
        """Signal the tick process directly, so that Stop works with no server."""
        if isinstance(loop.state, Running) and loop.state.cut_for:
            JobFolder(self.workspace(loop.id).job(loop.jobs)).cut()


def _unused_id(store: Reader) -> str:
    """Letters and digits in turn, so that an id is never a word or a number."""
    while True:
        candidate = "".join(map(secrets.choice, ("abcdefghjkmnpqrstuvwxyz", "23456789") * 3))
        if not store.ids_starting_with(candidate):
            return candidate
