"""Frees the disk space of old workspaces, and never deletes the only copy of any work."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.files import disk_usage, has_files
from treadle_core.locks import is_held
from treadle_core.loop.model import Loop, root_id
from treadle_core.text import head
from treadle_core.units import count
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import GitError
from treadle_core.workspace.ignored_files import only_in_the_checkout
from treadle_core.workspace.layout import Workspace
from . import unsaved_work
from .disposable_dirs import delete_unless_moved, disposable_dirs

_Kind = Literal["orphaned", "stale", "ambiguous"]
# A workspace's kind, the reason for it, and what can be deleted.
_Verdict = tuple[_Kind, str, tuple[Path, ...]]


@dataclass(frozen=True)
class PrunableWorkspace:
    path: Path
    kind: _Kind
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
    """Sorts workspaces by what deleting them would lose."""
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
            checkpoints = CheckpointRepo(workspace.checkpoints, git)
            if path.is_symlink() or not path.is_dir():
                yield PrunableWorkspace(path, "ambiguous", "it is not a folder that Treadle made")
            elif verdict := _judge(engine, workspace, checkpoints, loop):
                yield PrunableWorkspace(path, *verdict, loop)
        except (GitError, OSError, ValueError) as error:
            reason = f"it cannot be examined: {head(str(error), 200)}"
            yield PrunableWorkspace(path, "ambiguous", reason)


def _judge(
    engine: Engine, workspace: Workspace, checkpoints: CheckpointRepo, loop: Loop | None
) -> _Verdict | None:
    if any(map(is_held, workspace.path.glob("jobs/*/lock"))):
        return None
    if loop is None:
        if work := _work_in_orphan(workspace, checkpoints):
            return "ambiguous", f"no loop has this id, but it holds {work}", ()
        return "orphaned", "no loop has this id, and it holds no work", (workspace.path,)
    if engine.files.are_copies:
        return _judge_copy(workspace, checkpoints, loop)
    if not disposable_dirs(workspace):
        return None
    owes_posts = bool(engine.store.outbox.posts(loop.id))
    kind, reason, spare = _judge_ended(workspace, checkpoints, loop, owes_posts=owes_posts)
    if spare and (lost := only_in_the_checkout(workspace, loop.spec.project)):
        return "ambiguous", f"{reason}, but trimming deletes the only copy of {_some(lost)}", spare
    return kind, reason, spare


def _work_in_orphan(workspace: Workspace, checkpoints: CheckpointRepo) -> str | None:
    usual = {*disposable_dirs(workspace), workspace.checkpoints, workspace.generated}
    if commits := unsaved_work.count_checkpoints(checkpoints, workspace.path.name):
        return count(commits, "checkpoint")
    others = (path for path in sorted(workspace.path.iterdir()) if path not in usual)
    if names := [path.name for path in others if not path.is_dir() or has_files(path)]:
        return _some(names)
    paths = unsaved_work.uncommitted(workspace, checkpoints)
    return f"uncommitted work: {_some(paths)}" if paths else None


def _judge_copy(workspace: Workspace, checkpoints: CheckpointRepo, loop: Loop) -> _Verdict:
    if checkpoints.path.exists() and (paths := unsaved_work.uncommitted(workspace, checkpoints)):
        return "ambiguous", f"it holds uncommitted work: {_some(paths)}", ()
    # An attempt's checkpoint repo lies in the workspace of its race.
    has_own_repo = (workspace.path / workspace.checkpoints.name).exists()
    if has_own_repo and not unsaved_work.can_be_rebuilt(checkpoints, loop):
        reason = "its work builds on a commit that the repository no longer has"
        return "ambiguous", reason, disposable_dirs(workspace)
    return "stale", "the database has its commits and files", (workspace.path,)


def _judge_ended(
    workspace: Workspace, checkpoints: CheckpointRepo, loop: Loop, *, owes_posts: bool
) -> _Verdict:
    disposable = disposable_dirs(workspace)
    if loop.baseline is None or loop.checkpoint is None:
        return "stale", "it ended before its first tick", (*disposable, checkpoints.path)
    commit, project = loop.commit, loop.spec.project
    if checkpoints.resolve(commit) is None:
        return "ambiguous", "vault.git lacks its last commit", ()
    if paths := unsaved_work.uncommitted(workspace, checkpoints):
        return "ambiguous", f"it holds uncommitted work: {_some(paths)}", ()
    if loop.id != root_id(loop.id):
        return "stale", "its race holds its commits", disposable
    # A post that is still owed may have files to upload.
    everything = disposable if owes_posts else (*disposable, workspace.handover)
    if commit == loop.base:
        return "stale", "it made no change", everything
    if project is None:
        return "ambiguous", "it has no project: its files are only here", disposable
    if not project.is_local:
        return "ambiguous", "its bundle may be the only copy", disposable
    if branch := unsaved_work.branch_with(commit, project, checkpoints.remote):
        return "stale", f"its work is on {branch}", everything
    return "ambiguous", f"no branch of {project.repo} has its work", disposable


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")


def delete_spare(engine: Engine, candidate: PrunableWorkspace) -> bool:
    """False, with nothing touched, if the loop has moved since it was judged."""
    try:
        is_deleted = delete_unless_moved(engine, candidate.loop, candidate.spare)
    except OSError as error:
        raise Refused(f"it could not be deleted: {error}") from None
    if is_deleted and candidate.loop:
        engine.files.drop_logs(candidate.loop)
    return is_deleted
