"""A loop's files as a front end needs them, fetched from the database."""

from collections.abc import Sequence
from pathlib import Path

from treadle_core.engine.loop_files import LoopFiles
from treadle_core.engine.request import Attachment
from treadle_core.loop.model import Loop, root_id
from treadle_core.masking import Masker
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import GitError
from treadle_core.workspace.handover import export
from .workspace_sync import IGNORED_FILES, WorkspaceSync


class SharedLoopFiles(LoopFiles):
    are_copies = True

    def __init__(self, sync: WorkspaceSync, mask: Masker) -> None:
        super().__init__(sync.home, sync.git, mask)
        self._sync = sync

    def attach(self, loop_id: str, attachments: Sequence[Attachment]) -> tuple[str, ...]:
        if names := super().attach(loop_id, attachments):
            folder = self._workspace(loop_id).attachments
            self._sync.send_files(root_id(loop_id), (folder / name for name in names))
        return names

    def attached(self, loop: Loop) -> tuple[Attachment, ...]:
        self._sync.fetch_files(root_id(loop.id), *(f"attachments/{n}" for n in loop.files))
        return super().attached(loop)

    def delivered(self, loop: Loop) -> tuple[Path, ...]:
        self._sync.fetch_files(loop.id, "handover/")
        return super().delivered(loop)

    def outputs(self, loop: Loop) -> tuple[Path, ...]:
        self._sync.fetch_files(root_id(loop.id), "attachments/output/")
        return super().outputs(loop)

    def at_hand(self, loop: Loop) -> Loop:
        if loop.ignored:
            self._sync.fetch_files(loop.ignored.loop, IGNORED_FILES)
            place = self._workspace(loop.ignored.loop).ignored_files
            loop = loop.but(ignored=loop.ignored.but(place=str(place)))
        if not ((delivery := loop.delivery) and delivery.place and loop.baseline):
            return loop
        place, known = self._here(loop, delivery.place), [loop.base]
        self._sync.fetch_files(loop.id, "handover/")
        if not place.exists():
            workspace = self._workspace(loop.id)
            try:
                export(self.checkpoints(loop), workspace, loop, delivery.commit, known)
            except GitError:
                return loop
        return loop.but(delivery=delivery.but(place=str(place)))

    def checkpoints(self, loop: Loop) -> CheckpointRepo:
        self._sync.fetch_commits(loop)
        return super().checkpoints(loop)

    def agent_logs(self, loop: Loop) -> dict[int, Path]:
        self._sync.fetch_files(loop.id, "jobs/")
        return super().agent_logs(loop)

    def drop_logs(self, loop: Loop) -> None:
        self._sync.drop_logs(loop.id)
