"""Where a loop's files lie."""

import os
import stat
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from treadle_core.config.home import Home
from treadle_core.files import remove
from treadle_core.loop.model import root_id


@dataclass(frozen=True)
class CheckoutDirs:
    """A checkout with scratch folders of its own. The sandbox may write only those."""

    path: Path

    @property
    def work(self) -> Path:
        return self.path / "work"

    @property
    def home(self) -> Path:
        """Of set-up and the check."""
        return self.path / "home"

    @property
    def agent_home(self) -> Path:
        return self.path / "agent-home"

    @property
    def tools(self) -> Path:
        """What Treadle brings for the sandbox to read: uv, and a bundle of certificates."""
        return self.path / "tools"

    @property
    def tmp(self) -> Path:
        return self.path / "tmp"

    @property
    def records(self) -> Path:
        """Treadle's own knowledge of this checkout: its index, and what set-up left in it."""
        return self.path / "records"

    @property
    def ignored_files(self) -> Path:
        """Copies of what the agent made and git ignores, which no commit holds."""
        return self.path / "ignored-files"

    @property
    def _writable(self) -> tuple[Path, ...]:
        return self.work, self.home, self.agent_home, self.tmp

    def renew(self) -> None:
        for folder in (*self._writable, self.records):
            remove(folder)
            folder.mkdir(parents=True)

    def unlock(self) -> None:
        """No sandbox rule covers `chmod`, with which a program could shut out all that follow."""
        for folder in self._writable:
            folder.mkdir(exist_ok=True)
            folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)

    def remove_pipes(self) -> None:
        """Set free whatever waits to read a named pipe, as git does on one called `.gitignore`."""
        search = ["find", *map(str, self._writable), "-type", "p", "-print0"]
        found = subprocess.run(search, env={}, capture_output=True, check=False).stdout
        for pipe in found.split(b"\0")[:-1]:
            with suppress(OSError), open(pipe, "r+b", buffering=0):  # noqa: PTH123
                Path(os.fsdecode(pipe)).unlink()


@dataclass(frozen=True)
class Workspace(CheckoutDirs):
    @classmethod
    def at(cls, home: Home, loop_id: str) -> "Workspace":
        return cls(home.workspaces / loop_id)

    @property
    def checkpoints(self) -> Path:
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
    def agent_files(self) -> Path:
        """The one folder outside the checkout that the agent shares with Treadle."""
        return self.path / "desk"

    @property
    def state_file(self) -> Path:
        return self.agent_files / "state.md"

    @property
    def result_file(self) -> Path:
        return self.agent_files / "result.json"

    @property
    def instructions(self) -> Path:
        return self._shared / "instructions.md"

    @property
    def proof(self) -> CheckoutDirs:
        return CheckoutDirs(self.path / "proof")

    @property
    def handover(self) -> Path:
        return self.path / "handover"

    def job(self, number: int) -> Path:
        return self.path / "jobs" / str(number)
