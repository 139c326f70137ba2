"""Writes one archive from which an installation can be restored, while its loops run.

The database is copied first, then each job's result, then the checkpoint repo. That only ever
gains commits, so it holds all that the other two name."""

import io
import os
import shutil
import sqlite3
import stat
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.files import private_file
from treadle_core.frozen import Frozen
from treadle_core.jobs.folder import JobFolder, Started
from treadle_core.loop.events import Finished
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.outcomes import Prepared
from treadle_core.loop.states import HandOver, Running
from treadle_core.store.connect import URL, open_database
from treadle_core.store.database import Database
from treadle_core.store.reader import Reader
from treadle_core.store.sqlite import SQLite
from treadle_core.text import one_line
from treadle_core.workspace.layout import Workspace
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


class Archive:
    """Holds private files and folders, by their paths below `root`, and no links."""

    def __init__(self, tar: tarfile.TarFile, root: Path) -> None:
        self._tar = tar
        self._root = root
        self._folders = {root}

    def add_file(self, path: Path, content_from: Path | None = None) -> None:
        """A file that is not there, or no longer, is left out."""
        with suppress(FileNotFoundError), (content_from or path).open("rb") as file:
            found = os.fstat(file.fileno())
            self._add(path, file, found.st_size, 0o600 | found.st_mode & stat.S_IXUSR)

    def add_model(self, path: Path, value: Frozen) -> None:
        content = value.model_dump_json().encode()
        self._add(path, io.BytesIO(content), len(content), 0o600)

    def add_tree(self, path: Path) -> None:
        """A file, or a folder with its files. Links are passed over."""
        if path.is_symlink():
            return
        if path.is_file():
            self.add_file(path)
        for inner in sorted(path.glob("*")):
            self.add_tree(inner)

    def add_repository(self, git_dir: Path) -> None:
        """Objects go last, so that whatever a copied ref names is there to be copied too."""
        with suppress(FileNotFoundError):
            entries = sorted(git_dir.iterdir(), key=lambda path: (path.name == "objects", path))
            self._add_folder(git_dir)
            for path in entries:
                if path.name.startswith("tmp") or path.suffix == ".lock":
                    continue
                if path.is_dir():
                    self.add_repository(path)
                else:
                    self.add_file(path)

    def _add(self, path: Path, content: BinaryIO, size: int, mode: int) -> None:
        self._add_folder(path.parent)
        entry = self._entry(path, mode)
        entry.size = size
        self._tar.addfile(entry, content)

    def _add_folder(self, folder: Path) -> None:
        if folder not in self._folders:
            self._add_folder(folder.parent)
            self._folders.add(folder)
            entry = self._entry(folder, 0o700)
            entry.type = tarfile.DIRTYPE
            self._tar.addfile(entry)

    def _entry(self, path: Path, mode: int) -> tarfile.TarInfo:
        entry = tarfile.TarInfo(str(path.relative_to(self._root)))
        entry.mode, entry.mtime = mode, int(time.time())
        entry.uid, entry.gid = os.getuid(), os.getgid()
        return entry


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
    return [loop for loop in loops if loop.id == root_id(loop.id)]


def _add_home(archive: Archive, settings: Settings, scratch: Path) -> list[Loop]:
    """Returns the loops as the copy of the database has them."""
    home, copy = settings.home, scratch / settings.home.database.name
    with closing(SQLite(home.database)) as live:
        live.copy_to(copy)
    loops = _loops_in(SQLite(copy))
    archive.add_file(home.database, content_from=copy)
    # Attempts first, since their results name commits in the checkpoint repo of their race.
    for loop in sorted(loops, key=lambda loop: loop.id == root_id(loop.id)):
        _add_loop(archive, loop, Workspace.at(home, loop.id))
    archive.add_file(home.spend / datetime.now(UTC).date().isoformat())
    return loops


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


def _add_loop(archive: Archive, loop: Loop, workspace: Workspace) -> None:
    result = _add_running_job(archive, loop, JobFolder(workspace.job(loop.jobs)))
    # Until the first job has passed, the repo may be half cloned, and that job makes it afresh.
    is_cloned = loop.baseline or (result and isinstance(result.outcome, Prepared))
    if is_cloned and loop.id == root_id(loop.id):
        archive.add_repository(workspace.checkpoints)
    for path in sorted(workspace.path.glob("*")):
        if path != workspace.checkpoints and not is_disposable(workspace, path):
            archive.add_tree(path)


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
