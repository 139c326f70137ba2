"""Sorts workspaces by what deleting them would lose."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from treadle_core.admin.disposable_dirs import disposable_dirs
from treadle_core.admin.prune import unsaved_work
from treadle_core.engine.engine import Engine
from treadle_core.files import disk_usage, has_files
from treadle_core.locks import is_held
from treadle_core.loop.model import Loop, root_id
from treadle_core.text import head
from treadle_core.units import count
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import GitError
from treadle_core.workspace.layout import Workspace


@dataclass(frozen=True)
class PrunableWorkspace:
    path: Path
    kind: Literal["orphaned", "stale", "ambiguous"]
    reason: str
    # What can be deleted, in the order in which it must go.
    spare: tuple[Path, ...] = ()
    # As it was when judged.
    loop: Loop | None = None

    @cached_property
    def size(self) -> int:
        return disk_usage(self.path)

    @cached_property
    def spare_size(self) -> int:
        return sum(map(disk_usage, self.spare))

    @property
    def action(self) -> Literal["remove", "trim", "keep"]:
        if not self.spare:
            return "keep"
        return "remove" if self.spare == (self.path,) else "trim"


def classify(engine: Engine, older_than: timedelta) -> Iterator[PrunableWorkspace]:
    # Folders first: a loop is stored before it has one, so a new loop is never taken for an orphan.
    paths = sorted(engine.home.workspaces.iterdir())
    with engine.store.read() as store:
        loops = {loop.id: loop for loop in store.all_loops()}
    git, now = engine.git, datetime.now(UTC)
    for path in paths:
        loop, workspace = loops.get(path.name), Workspace(path)
        if loop and not (loop.has_ended and now - loop.since >= older_than):
            continue
        try:
            if found := _judge(engine, workspace, CheckpointRepo(workspace.checkpoints, git), loop):
                yield found
        except (GitError, OSError, ValueError) as error:
            yield PrunableWorkspace(
                path, "ambiguous", f"it cannot be examined: {head(str(error), 200)}"
            )


def _judge(
    engine: Engine, workspace: Workspace, checkpoints: CheckpointRepo, loop: Loop | None
) -> PrunableWorkspace | None:
    if workspace.path.is_symlink() or not workspace.path.is_dir():
        return PrunableWorkspace(
            workspace.path, "ambiguous", "it is not a folder that Treadle made"
        )
    if any(map(is_held, workspace.path.glob("jobs/*/lock"))):
        return None
    if loop is None:
        return _orphan(workspace, checkpoints)
    if engine.files.are_copies:
        return _copy(workspace, checkpoints, loop)
    if not disposable_dirs(workspace):
        return None
    return _ended(workspace, checkpoints, loop, owes_posts=bool(engine.store.outbox.posts(loop.id)))


def _copy(workspace: Workspace, checkpoints: CheckpointRepo, loop: Loop) -> PrunableWorkspace:
    path = workspace.path
    if checkpoints.path.exists() and (paths := unsaved_work.uncommitted(workspace, checkpoints)):
        return PrunableWorkspace(
            path, "ambiguous", f"it holds uncommitted work: {_some(paths)}", (), loop
        )
    if (path / workspace.checkpoints.name).exists() and not unsaved_work.can_be_rebuilt(
        checkpoints, loop
    ):
        reason = "its work builds on a commit that the repository no longer has"
        return PrunableWorkspace(path, "ambiguous", reason, disposable_dirs(workspace), loop)
    return PrunableWorkspace(path, "stale", "the database has its commits and files", (path,), loop)


def _orphan(workspace: Workspace, checkpoints: CheckpointRepo) -> PrunableWorkspace:
    if doubt := _doubt_about_orphan(workspace, checkpoints):
        return PrunableWorkspace(workspace.path, "ambiguous", f"no loop has this id, but {doubt}")
    reason = "no loop has this id, and it holds no work"
    return PrunableWorkspace(workspace.path, "orphaned", reason, spare=(workspace.path,))


def _doubt_about_orphan(workspace: Workspace, checkpoints: CheckpointRepo) -> str | None:
    usual = {*disposable_dirs(workspace), workspace.checkpoints, workspace.instructions}
    if commits := unsaved_work.count_checkpoints(checkpoints, workspace.path.name):
        return f"it holds {count(commits, 'checkpoint')}"
    others = (path for path in sorted(workspace.path.iterdir()) if path not in usual)
    if names := [path.name for path in others if not path.is_dir() or has_files(path)]:
        return f"it holds {_some(names)}"
    paths = unsaved_work.uncommitted(workspace, checkpoints)
    return f"it holds uncommitted work: {_some(paths)}" if paths else None


def _ended(
    workspace: Workspace, checkpoints: CheckpointRepo, loop: Loop, *, owes_posts: bool
) -> PrunableWorkspace:
    path, bulk = workspace.path, disposable_dirs(workspace)
    if loop.baseline is None or loop.checkpoint is None:
        return PrunableWorkspace(
            path, "stale", "it ended before its first tick", (*bulk, checkpoints.path), loop
        )
    commit, project = loop.checkpoint.commit, loop.spec.project
    if checkpoints.resolve(commit) is None:
        return PrunableWorkspace(path, "ambiguous", "vault.git lacks its last commit", (), loop)
    if paths := unsaved_work.uncommitted(workspace, checkpoints):
        return PrunableWorkspace(
            path, "ambiguous", f"it holds uncommitted work: {_some(paths)}", (), loop
        )
    if loop.id != root_id(loop.id):
        return PrunableWorkspace(path, "stale", "its race holds its commits", bulk, loop)
    # A post that is still owed may have files to upload.
    everything = (*bulk, workspace.handover) if not owes_posts else bulk
    if commit == loop.baseline.start.commit:
        return PrunableWorkspace(path, "stale", "it made no change", everything, loop)
    if project is None:
        return PrunableWorkspace(
            path, "ambiguous", "it has no project: its files are only here", bulk, loop
        )
    if not project.is_local:
        return PrunableWorkspace(path, "ambiguous", "its bundle may be the only copy", bulk, loop)
    if branch := unsaved_work.branch_with(commit, project, checkpoints.remote):
        return PrunableWorkspace(path, "stale", f"its work is on {branch}", everything, loop)
    return PrunableWorkspace(
        path, "ambiguous", f"no branch of {project.repo} has its work", bulk, loop
    )


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
