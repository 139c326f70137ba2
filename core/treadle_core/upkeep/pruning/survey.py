"""Sorts workspaces by what deleting them would lose."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from treadle_core.engine.engine import Engine
from treadle_core.excerpts import head
from treadle_core.files import disk_usage, has_files
from treadle_core.locks import is_held
from treadle_core.loop.model import Loop
from treadle_core.units import count
from treadle_core.upkeep.bulk import bulk_of
from treadle_core.upkeep.pruning import traces
from treadle_core.workspace.git import GitError
from treadle_core.workspace.places import Workspace
from treadle_core.workspace.vault import Vault


@dataclass(frozen=True)
class Candidate:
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


def survey(engine: Engine, older_than: timedelta) -> Iterator[Candidate]:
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
            if found := _judge(engine, workspace, Vault(workspace.vault, git), loop):
                yield found
        except (GitError, OSError, ValueError) as error:
            yield Candidate(path, "ambiguous", f"it cannot be examined: {head(str(error), 200)}")


def _judge(
    engine: Engine, workspace: Workspace, vault: Vault, loop: Loop | None
) -> Candidate | None:
    if workspace.path.is_symlink() or not workspace.path.is_dir():
        return Candidate(workspace.path, "ambiguous", "it is not a folder that Treadle made")
    if any(map(is_held, workspace.path.glob("jobs/*/lock"))):
        return None
    if loop is None:
        return _orphan(workspace, vault)
    if engine.store.is_shared:
        return _copy(workspace, vault, loop)
    if not bulk_of(workspace):
        return None
    return _ended(workspace, vault, loop, owes_posts=bool(engine.store.outbox.posts(loop.id)))


def _copy(workspace: Workspace, vault: Vault, loop: Loop) -> Candidate:
    path = workspace.path
    if vault.path.exists() and (paths := traces.uncommitted(workspace, vault)):
        return Candidate(path, "ambiguous", f"it holds uncommitted work: {_some(paths)}", (), loop)
    if (path / workspace.vault.name).exists() and not traces.can_be_rebuilt(vault, loop):
        reason = "its work builds on a commit that the repository no longer has"
        return Candidate(path, "ambiguous", reason, bulk_of(workspace), loop)
    return Candidate(path, "stale", "the database has its commits and files", (path,), loop)


def _orphan(workspace: Workspace, vault: Vault) -> Candidate:
    if doubt := _doubt_about_orphan(workspace, vault):
        return Candidate(workspace.path, "ambiguous", f"no loop has this id, but {doubt}")
    reason = "no loop has this id, and it holds no work"
    return Candidate(workspace.path, "orphaned", reason, spare=(workspace.path,))


def _doubt_about_orphan(workspace: Workspace, vault: Vault) -> str | None:
    usual = {*bulk_of(workspace), workspace.vault, workspace.instructions}
    if checkpoints := traces.count_checkpoints(vault, workspace.path.name):
        return f"it holds {count(checkpoints, 'checkpoint')}"
    others = (path for path in sorted(workspace.path.iterdir()) if path not in usual)
    if names := [path.name for path in others if not path.is_dir() or has_files(path)]:
        return f"it holds {_some(names)}"
    paths = traces.uncommitted(workspace, vault)
    return f"it holds uncommitted work: {_some(paths)}" if paths else None


def _ended(workspace: Workspace, vault: Vault, loop: Loop, *, owes_posts: bool) -> Candidate:
    path, bulk = workspace.path, bulk_of(workspace)
    if loop.baseline is None or loop.checkpoint is None:
        return Candidate(path, "stale", "it ended before its first tick", (*bulk, vault.path), loop)
    commit, project = loop.checkpoint.commit, loop.spec.project
    if vault.resolve(commit) is None:
        return Candidate(path, "ambiguous", "its vault lacks its last commit", (), loop)
    if paths := traces.uncommitted(workspace, vault):
        return Candidate(path, "ambiguous", f"it holds uncommitted work: {_some(paths)}", (), loop)
    if loop.lane:
        return Candidate(path, "stale", "its race holds its commits", bulk, loop)
    # A post that is still owed may have files to upload.
    everything = (*bulk, workspace.handover) if not owes_posts else bulk
    if commit == loop.baseline.start.commit:
        return Candidate(path, "stale", "it made no change", everything, loop)
    if project is None:
        return Candidate(
            path, "ambiguous", "it has no project: its files are only here", bulk, loop
        )
    if not project.is_local:
        return Candidate(path, "ambiguous", "its bundle may be the only copy", bulk, loop)
    if branch := traces.branch_with(commit, project, vault.remote):
        return Candidate(path, "stale", f"its work is on {branch}", everything, loop)
    return Candidate(path, "ambiguous", f"no branch of {project.repo} has its work", bulk, loop)


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if names[3:] else "")
