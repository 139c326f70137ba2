"""Writes one archive from which an installation can be restored, while its loops run.

The database is copied first, then each job's result, then the checkpoint repo. That only ever
gains commits, so it holds all that the other two name."""

import shutil
import sqlite3
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from treadle_core.config.home import Home
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.files import read_untrusted, remove
from treadle_core.jobs.folder import JobFolder, Started
from treadle_core.jobs.state_file import MAX_BYTES
from treadle_core.locks import Lock
from treadle_core.loop.events import Finished
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.outcomes import Prepared
from treadle_core.loop.states import HandOver, Running, Tick
from treadle_core.store.connect import URL, open_database
from treadle_core.store.database import Database
from treadle_core.store.reader import Reader
from treadle_core.store.sqlite import SQLite
from treadle_core.text import one_line
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, GitError, remote_access
from treadle_core.workspace.ignored_files import only_in_the_checkout
from treadle_core.workspace.layout import Workspace
from . import unsaved_work
from .archive import Archive, new_archive
from .disposable_dirs import is_disposable

DUMP = "treadle.pgdump"
# With the real pid and tag, a restore on the same machine would kill the original's processes.
_NOBODY = Started(pid=0, born=-1, tag="restored")


@dataclass(frozen=True)
class Backup:
    path: Path
    loops: int
    running: int
    has_secrets: bool
    is_a_dump: bool
    # Loops that made commits in a checkpoint repo that is gone.
    without_checkpoints: tuple[str, ...]
    # Loops whose checkouts hold work that no archive takes.
    incomplete: tuple[str, ...]


def back_up(settings: Settings, place: Path, *, with_secrets: bool) -> Backup:
    """`place` is the file to make, or a folder to make it in."""
    home, uses_postgres = settings.home, URL in settings.env
    try:
        if not (uses_postgres or home.database.exists()):
            raise Refused(f"{home.path} has no database to back up. Is TREADLE_HOME right?")
        target = _target(place)
        loops = _write(settings, target, with_secrets=with_secrets)
    except (OSError, sqlite3.Error) as error:
        raise Refused(f"No backup was made: {error}.") from None
    started = [loop.id for loop in loops if loop.baseline and not uses_postgres]
    return Backup(
        path=target,
        loops=len(loops),
        running=sum(loop.phase == "running" for loop in loops),
        is_a_dump=uses_postgres,
        has_secrets=with_secrets and home.dotenv.exists(),
        without_checkpoints=tuple(
            name for name in started if not Workspace.at(home, name).checkpoints.exists()
        ),
        incomplete=tuple(one.id for one in loops if _has_more_in_its_checkout(one, settings)),
    )


def _has_more_in_its_checkout(loop: Loop, settings: Settings) -> bool:
    workspace = Workspace.at(settings.home, loop.id)
    with suppress(GitError, OSError):
        if loop.baseline and workspace.work.exists():
            checkpoints = CheckpointRepo(workspace.checkpoints, Git(remote_access(settings.env)))
            uncopied = only_in_the_checkout(workspace, loop.spec.project)
            return bool(uncopied or unsaved_work.work_trees(workspace, checkpoints))
    return False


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
    with new_archive(target, home.path) as archive:
        with _scratch(home) as scratch:
            add = _add_dump if URL in settings.env else _add_database
            loops = add(archive, settings, scratch)
        if URL not in settings.env:
            _add_workspaces(archive, settings, loops)
        archive.add_file(home.config)
        for loop_file in filter(Path.is_file, sorted(home.loop_files.rglob("*"))):
            archive.add_file(loop_file)
        if with_secrets:
            archive.add_file(home.dotenv)
    return [loop for loop in loops if loop.id == root_id(loop.id)]


@contextmanager
def _scratch(home: Home) -> Iterator[Path]:
    """It takes the place of any that a killed backup has left."""
    folder = home.cache / "backup"
    home.cache.mkdir(exist_ok=True)
    with Lock.wait_for(folder.with_suffix(".lock")):
        remove(folder)
        folder.mkdir()
        try:
            yield folder
        finally:
            remove(folder)


def _add_database(archive: Archive, settings: Settings, scratch: Path) -> list[Loop]:
    """Returns the loops as the copy of the database has them."""
    home, copy = settings.home, scratch / settings.home.database.name
    with closing(SQLite(home.database)) as live:
        live.copy_to(copy)
    loops = _loops_in(SQLite(copy))
    archive.add_file(home.database, content_from=copy)
    return loops


def _add_workspaces(archive: Archive, settings: Settings, loops: list[Loop]) -> None:
    home = settings.home
    # Attempts first, since their results name commits in the checkpoint repo of their race.
    for loop in sorted(loops, key=lambda loop: loop.id == root_id(loop.id)):
        _add_loop(archive, loop, settings)
    archive.add_file(home.spend / datetime.now(UTC).date().isoformat())


def _add_dump(archive: Archive, settings: Settings, scratch: Path) -> list[Loop]:
    database = open_database(settings.home, settings.env)
    _pg_dump(database, settings.env, scratch / DUMP)
    archive.add_file(settings.home.path / DUMP, content_from=scratch / DUMP)
    return _loops_in(database)


def _pg_dump(database: Database, env: Mapping[str, str], target: Path) -> None:
    """A shared database holds every loop's commits as well."""
    # Imported here, because only the extra `postgres` brings these.
    from psycopg.conninfo import make_conninfo

    from treadle_core.store.postgres import Postgres

    assert isinstance(database, Postgres)
    if not (program := shutil.which("pg_dump", path=env.get("PATH"))):
        raise Refused("A backup of Postgres needs `pg_dump` on PATH. Install its client programs.")
    settings = dict(database.settings)
    # In the environment, because anyone on this machine can read a command line.
    secret = {"PGPASSWORD": settings.pop("password")} if "password" in settings else {}
    own = {
        name: value
        for name, value in env.items()
        if name.startswith("PG") or name in ("HOME", "PATH")
    }
    options = ("--format=custom", "--no-owner", "--no-password", f"--file={target}")
    done = subprocess.run(
        [program, *options, make_conninfo(**settings)],
        env=own | secret,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise Refused(f"No backup was made: {one_line(done.stderr, 500)}")


def _loops_in(database: Database) -> list[Loop]:
    with closing(database), database.reading() as connection:
        return Reader(connection).all_loops()


def _add_loop(archive: Archive, loop: Loop, settings: Settings) -> None:
    workspace = Workspace.at(settings.home, loop.id)
    result = _add_running_job(archive, loop, JobFolder(workspace.job(loop.jobs)))
    if loop.checkpoint and not result and (workspace.records / "head").exists():
        _add_unsaved_work(archive, loop, workspace, settings)
    # Until the first job has passed, the repo may be half cloned, and that job makes it afresh.
    is_cloned = loop.baseline or (result and isinstance(result.outcome, Prepared))
    if is_cloned and loop.id == root_id(loop.id):
        archive.add_repository(workspace.checkpoints)
    for path in sorted(workspace.path.glob("*")):
        if path != workspace.checkpoints and not is_disposable(workspace, path):
            archive.add_tree(path)


def _add_unsaved_work(
    archive: Archive, loop: Loop, workspace: Workspace, settings: Settings
) -> None:
    """Such as that of a tick under way. Its files go into the checkpoint repo, as a tree."""
    checkpoints = CheckpointRepo(workspace.checkpoints, Git(remote_access(settings.env)))
    is_in_a_tick = isinstance(loop.state, Running) and isinstance(loop.state.job, Tick)
    # A checkout may change, or go, at any moment.
    with suppress(GitError, OSError):
        if is_in_a_tick or (workspace.records / "head").read_text() == loop.workpiece.commit:
            tree = unsaved_work.as_a_tree(workspace, checkpoints, settings.secrets)
            if is_in_a_tick or tree != loop.workpiece.tree:
                archive.add_content(workspace.unsaved, f"{loop.workpiece.commit} {tree}".encode())
    if is_in_a_tick and (notes := read_untrusted(workspace.state_file, MAX_BYTES)):
        masked = settings.mask(notes.decode(errors="replace"))
        archive.add_content(workspace.state_file, masked.encode())


def _add_running_job(archive: Archive, loop: Loop, folder: JobFolder) -> Finished | None:
    """Returns its result, if it has one yet. A hand-over is left out, and so is done again."""
    state = loop.state
    if not isinstance(state, Running) or isinstance(state.job, HandOver) or not folder.started():
        return None
    archive.add_model(folder.path / "started", _NOBODY)
    archive.add_file(folder.path / "journal")
    if result := folder.result():
        archive.add_model(folder.path / "result.json", result)
    return result
