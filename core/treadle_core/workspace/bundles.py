"""Moves a repo's own commits to another machine, which clones the project for the rest."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from .checkpoint_repo import CheckpointRepo


def bundle(checkpoints: CheckpointRepo, commit: str, known: Iterable[str]) -> bytes | None:
    """All that `commit` has and the `known` commits lack. None if that is nothing."""
    beyond = "".join(f"^{other}\n" for other in known)
    if not checkpoints.git("rev-list", "-1", commit, "--stdin", stdin=beyond):
        return None
    checkpoints.git("update-ref", ref := f"refs/bundled/{commit}", commit)
    return checkpoints.git.raw(
        "bundle", "create", "--quiet", "-", ref, "--stdin", stdin=beyond.encode()
    )


def unbundle(checkpoints: CheckpointRepo, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=checkpoints.path, prefix="tmp") as file:
        file.write(content)
        file.flush()
        checkpoints.git("bundle", "unbundle", file.name)


def new_large_files(checkpoints: CheckpointRepo, anchor: str, commit: str) -> list[Path]:
    """The LFS objects that `commit` points to, and that a clone at `anchor` does not bring."""
    if not checkpoints.uses_lfs:
        return []
    oids = checkpoints.large_files(commit) - checkpoints.large_files(anchor)
    return [checkpoints.path / "lfs/objects" / oid[:2] / oid[2:4] / oid for oid in sorted(oids)]
