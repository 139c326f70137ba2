"""Checks the database, and the workers that share it."""

from collections.abc import Iterator
from contextlib import closing

from treadle_core.cluster.worker_registry import WorkerRegistry
from treadle_core.config.settings import Settings
from treadle_core.engine.holds import HALT
from treadle_core.engine.worker_info import WorkerInfo
from treadle_core.store.connect import URL, open_database
from treadle_core.store.store import Store
from treadle_core.units import count
from .diagnosis import Diagnosis, failed, ok, skipped, warning


def examine_database(settings: Settings) -> Iterator[Diagnosis]:
    home = settings.home
    if URL not in settings.env and not home.database.exists():
        yield skipped("database", "There is none yet. The first loop or server makes it.")
        return
    store = Store(open_database(home, settings.env))
    with closing(store.database):
        if damage := store.database.damage():
            detail = f"{home.database} is damaged: {damage}"
            yield failed("database", detail, "Restore it from a backup.")
            return
        # As a writer, to find one that is locked or read-only.
        with store.write() as writer:
            loops = sum(writer.count_by_state().values())
            is_halted = HALT in writer.holds(writer.now)
            members = WorkerRegistry(writer).workers() if URL in settings.env else []
        admits_anyone = store.database.needs_no_password()
    if is_halted:
        yield warning("database", "Treadle is halted, so no loop runs.", "`treadle unhalt`")
    else:
        yield ok("database", f"sound, with {count(loops, 'loop')}")
    if URL in settings.env:
        yield from _examine_postgres(settings, members, admits_anyone=admits_anyone)


def _examine_postgres(
    settings: Settings, members: list[WorkerInfo], *, admits_anyone: bool
) -> Iterator[Diagnosis]:
    if settings.home.database.exists():
        detail = f"{settings.home.database} is left from SQLite, and its loops are not in Postgres."
        yield warning("database", detail, "`treadle migrate`, or delete that file.")
    if admits_anyone:
        detail = "Postgres lets this user in with no password, so an agent could change any loop."
        yield warning("database", detail, "Require one in pg_hba.conf, and put it in the URL.")
    if not members:
        yield warning("workers", "None is running, so no loop moves.", "Run `treadle worker`.")
    for member in members:
        yield from _examine_worker(member, settings.config.default_agents)


def _examine_worker(member: WorkerInfo, default_agents: set[str]) -> Iterator[Diagnosis]:
    detail = f"{member.name}: {member.standing}"
    if member.has_expired:
        yield warning("worker", detail, "Start it, or any other.")
    else:
        yield ok("worker", detail)
    for agent, lack in member.profile.lacks.items():
        if agent in default_agents:
            yield failed("worker", f"{member.name} cannot run the agent {agent}.", f"There: {lack}")
    for repo, why in member.profile.reach.items():
        if why:
            fix = "Give that machine access, or use a URL as the project's repo."
            yield failed("worker", f"{member.name} cannot reach {repo}.", fix, why)
