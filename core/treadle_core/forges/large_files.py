"""Moves Git LFS objects between a checkpoint repo and the remote."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treadle_core.forges.model import ShipTarget
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git


def push_large_files(
    checkpoints: CheckpointRepo, outward: Git, target: ShipTarget, base: str, commit: str
) -> None:
    with _window(checkpoints, outward, target, base) as git:
        git("update-ref", "refs/heads/change", commit)
        git("lfs", "push", "origin", "change")


def fetch_large_files(
    checkpoints: CheckpointRepo, outward: Git, target: ShipTarget, base: str, commit: str
) -> None:
    with _window(checkpoints, outward, target, base) as git:
        git("lfs", "fetch", "origin", commit)


@contextmanager
def _window(
    checkpoints: CheckpointRepo, outward: Git, target: ShipTarget, base: str
) -> Iterator[Git]:
    """A repository that shares the repo's objects, without the repo's fixed LFS address.

    Its HEAD is the remote's base, so that is whose .lfsconfig counts, and never the agent's.
    """
    with tempfile.TemporaryDirectory(dir=checkpoints.path, prefix="tmp") as scratch:
        path, hashing = Path(scratch), checkpoints.git("rev-parse", "--show-object-format")
        git = outward.sealed().at(path)
        git("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}", "-b", "base")
        (path / "objects/info/alternates").write_text(f"{checkpoints.path / 'objects'}\n")
        # Not lfs.storage, which git-lfs would apply to a remote on this machine as well.
        (checkpoints.path / "lfs").mkdir(exist_ok=True)
        (path / "lfs").symlink_to(checkpoints.path / "lfs")
        if (checkpoints.path / "shallow").exists():
            shutil.copy(checkpoints.path / "shallow", path)
        url = Path(target.remote).as_uri() if target.remote.startswith("/") else target.remote
        git("config", "remote.origin.url", url)
        git("config", "core.hooksPath", path / "hooks")
        git("config", "lfs.locksverify", "false")
        git("update-ref", "refs/heads/base", base)
        git("update-ref", f"refs/remotes/origin/{target.base_branch}", base)
        yield outward.at(path)
