"""Where a loop's files lie."""

import os
import secrets
import shutil
import stat
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PurePosixPath

from treadle_core.config.home import Home
from treadle_core.loop.race.field import root_id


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

    def unlock(self) -> None:
        """No sandbox rule covers `chmod`, with which a program could shut out all that follow."""
        for folder in (self.work, self.home, self.tmp):
            folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)

    def remove_pipes(self) -> None:
        """Set free whatever waits to read a named pipe, as git does on one called `.gitignore`."""
        search = ["find", *map(str, (self.work, self.home, self.tmp)), "-type", "p", "-print0"]
        found = subprocess.run(search, env={}, capture_output=True, check=False).stdout
        for pipe in found.split(b"\0")[:-1]:
            with suppress(OSError), open(pipe, "r+b", buffering=0):  # noqa: PTH123
                Path(os.fsdecode(pipe)).unlink()


@dataclass(frozen=True)
class Workspace(Site):
    @classmethod
    def at(cls, home: Home, loop_id: str) -> "Workspace":
        return cls(home.workspaces / loop_id)

    @property
    def vault(self) -> Path:
        return self._shared / "vault.git"

    @property
    def attachments(self) -> Path:
        """The agent can read this folder, and cannot write to it."""
        return self._shared / "attachments"

    @property
    def _shared(self) -> Path:
        """The attempts of a race use its commits, its instructions and its files."""
        return self.path.with_name(root_id(self.path.name))

    def of(self, loop_id: str) -> "Workspace":
        """The workspace of another loop."""
        return Workspace(self.path.with_name(loop_id))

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
        return self._shared / "instructions.md"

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
    except (OSError, RecursionError):
        # Folders may be read-only, as in Go's cache, or nested deeper than Python recurses.
        subprocess.run(["chmod", "-R", "u+rwX", "--", path], env={}, check=False)
        if subprocess.run(["rm", "-rf", "--", path], env={}, check=False).returncode:
            raise OSError(f"{path} cannot be deleted") from None


def write_whole(path: Path, content: str | bytes, *, durably: bool = False) -> None:
    """A crash leaves the old content or the new. With `durably`, so does a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.draft")
    with draft.open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        if durably:
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)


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
    steps = accumulate(PurePosixPath(relative).parts, Path.joinpath, initial=root)
    return not any(os.path.islink(step) for step in steps if step != root)  # noqa: PTH114
