"""A loop's files as a front end needs them."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from treadle_core.config.home import Home
from treadle_core.errors import Refused
from treadle_core.files import write_whole
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.model import Loop
from treadle_core.masking import Masker
from treadle_core.workspace.git import Git, GitError
from treadle_core.workspace.layout import Workspace
from .request import Attachment

if TYPE_CHECKING:
    from treadle_core.workspace.checkpoint_repo import CheckpointRepo


class LoopFiles:
    """Where they all lie on this machine."""

    # Whether the database has all that a workspace holds.
    are_copies = False

    def __init__(self, home: Home, git: Git, mask: Masker) -> None:
        self._home = home
        self._git = git
        self._mask = mask

    def attach(self, loop_id: str, attachments: Sequence[Attachment]) -> tuple[str, ...]:
        """Returns their names in the loop's folder. Attaching a file twice changes nothing."""
        files = {_name_of(attachment): attachment.content for attachment in attachments}
        for name, content in files.items():
            write_whole(self._workspace(loop_id).attachments / name, content)
        return tuple(files)

    def attached(self, loop: Loop) -> tuple[Attachment, ...]:
        files = (self._workspace(loop.id).attachments / name for name in loop.files)
        return tuple(
            Attachment(name=file.name.partition("-")[2], content=file.read_bytes())
            for file in files
            if file.exists()
        )

    def delivered(self, loop: Loop) -> tuple[Path, ...]:
        """The files that were handed over, which another home may have made."""
        return tuple(
            self._here(loop, path) for path in (loop.delivery.files if loop.delivery else ())
        )

    def outputs(self, loop: Loop) -> tuple[Path, ...]:
        folder = self._workspace(loop.id).attachments
        return tuple(folder / name for name in (loop.outputs.files if loop.outputs else ()))

    def at_hand(self, loop: Loop) -> Loop:
        """With its bundle or folder on this machine, if that can be had."""
        return loop

    def checkpoints(self, loop: Loop) -> "CheckpointRepo":
        from treadle_core.workspace.checkpoint_repo import CheckpointRepo

        return CheckpointRepo(self._workspace(loop.id).checkpoints, self._git)

    def diff(self, loop: Loop) -> str:
        if loop.baseline is None or loop.checkpoint is None:
            return ""
        span = (loop.base, loop.commit)
        try:
            return self._mask(self.checkpoints(loop).diff(*span))
        except GitError as error:
            raise Refused(f"The commits of loop {loop.id} cannot be read here: {error}") from None

    def agent_logs(self, loop: Loop) -> dict[int, Path]:
        """By the number of the job, for those that have one."""
        folders = {job: self._workspace(loop.id).job(job) for job in range(1, loop.jobs + 1)}
        logs = {job: JobFolder(folder).log("agent") for job, folder in folders.items()}
        return {job: log for job, log in logs.items() if log.exists()}

    def drop_logs(self, loop: Loop) -> None:
        """Those that are kept anywhere but in its workspace."""

    def _here(self, loop: Loop, handed_over: str) -> Path:
        return self._workspace(loop.id).handover / handed_over.partition(f"/{loop.id}/handover/")[2]

    def _workspace(self, loop_id: str) -> Workspace:
        return Workspace.at(self._home, loop_id)


def _name_of(attachment: Attachment) -> str:
    digest = hashlib.sha256(attachment.content).hexdigest()[:8]
    return f"{digest}-{re.sub(r'[^A-Za-z0-9._-]', '_', attachment.name)[-80:]}"
