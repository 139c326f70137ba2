"""Merges inside a repo. With no work tree and no configuration, no hook or driver can run."""

from typing import NamedTuple

from treadle_core.forges.model import ForgeError
from treadle_core.workspace.checkpoint_repo import GITLINK, CheckpointRepo
from treadle_core.workspace.git import GitError, printable

# To tell a binary file.
_GIT_LOOKS_AT = 8_000


class Merged(NamedTuple):
    commit: str
    conflicts: tuple[str, ...] = ()


def merge_in(checkpoints: CheckpointRepo, ours: Merged, theirs: str, name: str) -> Merged:
    if checkpoints.contains(theirs, ours.commit):
        return ours._replace(commit=theirs)
    tree, *paths = _merge_trees(checkpoints, ours.commit, theirs)
    files = checkpoints.read_all(tree, paths)
    if binary := next((path for path in files if b"\0" in files[path][:_GIT_LOOKS_AT]), None):
        raise ForgeError(
            f"{name} has changed {printable(binary)} too, which is no text and cannot be merged. "
            "Merge it into the branch yourself, or start a new loop."
        )
    commit = checkpoints.git(
        "commit-tree", "-p", ours.commit, "-p", theirs, tree, stdin=f"Merge {name}"
    )
    return Merged(commit, tuple(dict.fromkeys([*ours.conflicts, *map(printable, paths)])))


def require_same_submodules(checkpoints: CheckpointRepo, ours: str, merged: str) -> None:
    """A loop's submodules stay as at its start, so its proof would run on the wrong versions."""
    for change in checkpoints.changes(ours, merged):
        if GITLINK in (change.before.mode, change.after.mode):
            raise ForgeError(
                f"Newer commits change the submodule {printable(change.path)}, which a loop cannot "
                "follow. Merge them into the branch yourself, or start a new loop."
            )


def _merge_trees(checkpoints: CheckpointRepo, ours: str, theirs: str) -> list[str]:
    """The tree, and then the paths that conflict. With --stdin, a conflict is not an error."""
    merge = ("merge-tree", "--stdin", "--name-only", "--no-messages")
    try:
        _status, *fields = checkpoints.git(*merge, stdin=f"{ours} {theirs}\n").split("\0")
    except GitError as error:
        raise ForgeError(
            f"git could not merge, for which it must be 2.39 or later: {error}"
        ) from None
    return list(filter(None, fields))
