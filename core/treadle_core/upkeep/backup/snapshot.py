"""What goes into a backup, and in which order.

The database is copied first, then each job's result, then the vault. A vault only ever gains
commits, so it holds all that the two name.
"""

import sqlite3
import tarfile
import tempfile
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from treadle_core.config.settings import Settings
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Prepared
from treadle_core.refusal import Refused
from treadle_core.store.database import Database
from treadle_core.store.opening import URL, open_database
from treadle_core.store.reader import Reader
from treadle_core.store.sqlite import SQLite
from treadle_core.tick.folder import JobFolder
from treadle_core.upkeep.backup.archive import Archive
from treadle_core.upkeep.backup.jobs import add_running_job
from treadle_core.upkeep.bulk import is_bulk
from treadle_core.upkeep.private import private_file
from treadle_core.workspace.places import Workspace

DUMP = "treadle.pgdump"


@dataclass(frozen=True)
class Backup:
    path: Path
    loops: int
    running: int
    has_secrets: bool
    is_a_dump: bool
    # Loops that made commits in a vault that is gone.
    without_vault: tuple[str, ...]


def back_up(settings: Settings, place: Path, *, with_secrets: bool) -> Backup:
    """`place` is the file to make, or a folder to make it in."""
    home, is_shared = settings.home, URL in settings.env
    try:
        if not (is_shared or home.database.exists()):
            raise Refused(f"{home.path} has no database to back up. Is TREADLE_HOME right?")
        target = _target(place)
        loops = _write(settings, target, with_secrets=with_secrets)
    except (OSError, sqlite3.Error) as error:
        raise Refused(f"No backup was made: {error}.") from None
    started = [loop.id for loop in loops if loop.baseline and not is_shared]
    return Backup(
        path=target,
        loops=len(loops),
        running=sum(loop.phase == "running" for loop in loops),
        is_a_dump=is_shared,
        has_secrets=with_secrets and home.dotenv.exists(),
        without_vault=tuple(
            name for name in started if not Workspace.at(home, name).vault.exists()
        ),
    )


def _target(place: Path) -> Path:
    name = f"treadle-{datetime.now(UTC):%Y%m%d-%H%M%S}.tar.gz"
    target = (place / name if place.is_dir() else place).absolute()
    if target.exists():
        raise Refused(f"{target} exists already. Give another name, or a folder.")
    if not target.parent.is_dir():
        raise Refused(f"There is no folder {target.parent}. Make it first.")
    return target


def _write(settings: Settings, target: Path, *, with_secrets: bool) -> list[Loop]:
    home = settings.home
    with (
        private_file(target) as file,
        # Most of it is git's packs, which no more effort would make smaller.
        tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as tar,
    ):
        archive = Archive(tar, home.path)
        add_loops = _add_dump if URL in settings.env else _add_home
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".treadle-") as scratch:
            loops = add_loops(archive, settings, Path(scratch))
        archive.add_file(home.config)
        for loop_file in filter(Path.is_file, sorted(home.loop_files.rglob("*"))):
            archive.add_file(loop_file)
        if with_secrets:
            archive.add_file(home.dotenv)
    return [loop for loop in loops if loop.lane is None]


def _add_home(archive: Archive, settings: Settings, scratch: Path) -> list[Loop]:
    """Returns the loops as the copy of the database has them."""
    home, copy = settings.home, scratch / settings.home.database.name
    with closing(SQLite(home.database)) as live:
        live.copy_to(copy)
    loops = _loops_in(SQLite(copy))
    archive.add_file(home.database, content_from=copy)
    # Attempts first, since their results name commits in the vault of their race.
    for loop in sorted(loops, key=lambda loop: loop.lane is None):
        _add_loop(archive, loop, Workspace.at(home, loop.id))
    archive.add_file(home.spend / datetime.now(UTC).date().isoformat())
    return loops


def _add_dump(archive: Archive, settings: Settings, scratch: Path) -> list[Loop]:
    database = open_database(settings.home, settings.env)
    # Imported here, because only the extra `postgres` brings what it needs.
    from treadle_core.upkeep.backup.dump import dump

    dump(database, settings.env, scratch / DUMP)
    archive.add_file(settings.home.path / DUMP, content_from=scratch / DUMP)
    return _loops_in(database)


def _loops_in(database: Database) -> list[Loop]:
    with closing(database), database.reading() as connection:
        return Reader(connection).all_loops()


def _add_loop(archive: Archive, loop: Loop, workspace: Workspace) -> None:
    result = add_running_job(archive, loop, JobFolder(workspace.job(loop.jobs)))
    # Until the first job has passed, the vault may be half cloned, and that job makes it afresh.
    is_cloned = loop.baseline or (result and isinstance(result.outcome, Prepared))
    if is_cloned and not loop.lane:
        archive.add_repository(workspace.vault)
    for path in sorted(workspace.path.glob("*")):
        if path != workspace.vault and not is_bulk(workspace, path):
            archive.add_tree(path)
