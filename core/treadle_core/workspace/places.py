"""Where a loop's files lie."""

import os
import shutil
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Site:
    """A checkout with scratch folders of its own. The sandbox may write only those three."""

    path: Path

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def home(self) -> Path:
        return self.path / "home"

    @property
    def tmp(self) -> Path:
        return self.path / "tmp"

    @property
    def records(self) -> Path:
        """Treadle's own knowledge of this checkout: its index, and what set-up left in it."""
        return self.path / "records"

    def renew(self) -> None:
        for folder in (self.work, self.home, self.tmp, self.records):
            remove(folder)
            folder.mkdir(parents=True)


@dataclass(frozen=True)
class Workspace(Site):
    @property
    def vault(self) -> Path:
        return self.path / "vault.git"

    @property
    def desk(self) -> Path:
        """The one folder outside the checkout that the agent shares with Treadle."""
        return self.path / "desk"

    @property
    def state_file(self) -> Path:
        return self.desk / "state.md"

    @property
    def result_file(self) -> Path:
        return self.desk / "result.json"

    @property
    def instructions(self) -> Path:
        return self.path / "instructions.md"

    @property
    def proof(self) -> Site:
        return Site(self.path / "proof")

    @property
    def handover(self) -> Path:
        return self.path / "handover"

    def job(self, number: int) -> Path:
        return self.path / "jobs" / str(number)


def remove(path: Path) -> None:
    """Delete whatever an agent left at `path`, following no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        subprocess.run(["/bin/chmod", "-R", "u+rwX", path], check=False)
        shutil.rmtree(path)


def read_untrusted(path: Path, limit: int) -> bytes | None:
    """The start of a file that an agent wrote. None if it is missing, a link, or a pipe."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        return os.read(fd, limit) if stat.S_ISREG(os.fstat(fd).st_mode) else None
    finally:
        os.close(fd)


def is_inside(root: Path, relative: str) -> bool:
    """Whether the path can be reached from `root` without following a link."""
    return Path(os.path.realpath(root / relative)) == root / relative
