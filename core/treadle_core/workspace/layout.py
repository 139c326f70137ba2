"""Where a loop's files lie."""

import os
import secrets
import stat
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from treadle_core.config.home import Home
from treadle_core.files import Inside, remove
from treadle_core.loop.model import root_id

# A folder is renamed to start with this before it is deleted.
TRASH_PREFIX = "pruned-"


def trash_name() -> str:
    return f"{TRASH_PREFIX}{secrets.token_hex(4)}"


@dataclass(frozen=True)
class CheckoutDirs:
    """A checkout with scratch folders of its own. The sandbox may write only those."""

    path: Path

    work = Inside("work")
    # Of set-up and the check.
    home = Inside("home")
    agent_home = Inside("agent-home")
    tmp = Inside("tmp")
    # What Treadle brings for the sandbox to read: uv, and a bundle of certificates.
    tools = Inside("tools")
    # Treadle's own knowledge of this checkout: its index, and what set-up left in it.
    records = Inside("records")
    # Copies of what the agent made and git ignores, which no commit holds.
    ignored_files = Inside("ignored-files")

    @property
    def writable(self) -> tuple[Path, ...]:
        return self.work, self.home, self.agent_home, self.tmp

    def renew(self) -> None:
        for folder in (*self.writable, self.records):
            remove(folder)
            folder.mkdir(parents=True)

    def move_to(self, target: "CheckoutDirs") -> None:
        """The records go first and come last, so that half a checkout is never taken for whole."""
        target.path.mkdir(parents=True, exist_ok=True)
        records = self.records.rename(self.path / "moving-records")
        remove(target.records)
        for old, new in zip(self.writable, target.writable, strict=True):
            remove(new)
            old.rename(new)
        records.rename(target.records)

    def unlock(self) -> None:
        """No sandbox rule covers `chmod`, with which a program could shut out all that follow."""
        for folder in self.writable:
            folder.mkdir(exist_ok=True)
            folder.chmod(stat.S_IMODE(folder.stat().st_mode) | stat.S_IRWXU)

    def remove_pipes(self) -> None:
        """Set free whatever waits to read a named pipe, as git does on one called `.gitignore`."""
        search = ["find", *map(str, self.writable), "-type", "p", "-print0"]
        found = subprocess.run(search, env={}, capture_output=True, check=False).stdout
        for pipe in found.split(b"\0")[:-1]:
            with suppress(OSError), open(pipe, "r+b", buffering=0):  # noqa: PTH123
                Path(os.fsdecode(pipe)).unlink()


@dataclass(frozen=True)
class Workspace(CheckoutDirs):
    # The one folder outside the checkout that the agent shares with Treadle.
    agent_files = Inside("desk")
    state_file = Inside("desk/state.md")
    result_file = Inside("desk/result.json")
    output = Inside("desk/output")
    guidance = Inside("guidance")
    handover = Inside("handover")
    # From a backup: a commit, and the tree of the checkout that had changed it.
    unsaved = Inside("unsaved")
    # What set-up and checks have been seen to make, for whichever checkout comes next.
    generated = Inside("generated.json")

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
        """The attempts of a race use its commits and its files."""
        return self.path.with_name(root_id(self.path.name))

    def of(self, loop_id: str) -> "Workspace":
        """The workspace of another loop."""
        return Workspace(self.path.with_name(loop_id))

    @property
    def proof(self) -> CheckoutDirs:
        return CheckoutDirs(self.path / "proof")

    @property
    def proved(self) -> CheckoutDirs:
        """The checkout in which the last proof passed, until a reviewer takes it."""
        return CheckoutDirs(self.path / "proved")

    def discard(self, folder: Path) -> None:
        """Deleting many files is slow, so that is left until nobody waits for it."""
        if folder.exists():
            folder.rename(self.path / trash_name())

    @property
    def trash(self) -> list[Path]:
        return [*self.path.glob(f"{TRASH_PREFIX}*")]

    def job(self, number: int) -> Path:
        return self.path / "jobs" / str(number)
