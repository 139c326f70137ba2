"""Moves Git LFS objects between a vault and the remote."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from treadle_core.loop.shipments import Target
from treadle_core.workspace.git import Git
from treadle_core.workspace.vault import Vault


def push_large_files(vault: Vault, outward: Git, target: Target, base: str, commit: str) -> None:
    with _window(vault, outward, target, base) as git:
        git("update-ref", "refs/heads/change", commit)
        git("lfs", "push", "origin", "change")


def fetch_large_files(vault: Vault, outward: Git, target: Target, base: str, commit: str) -> None:
    with _window(vault, outward, target, base) as git:
        git("lfs", "fetch", "origin", commit)


@contextmanager
def _window(vault: Vault, outward: Git, target: Target, base: str) -> Iterator[Git]:
    """A repository that shares the vault's objects, without the vault's fixed LFS address.

    Its HEAD is the remote's base, so that is whose .lfsconfig counts, and never the agent's.
    """
    with tempfile.TemporaryDirectory(dir=vault.path, prefix="tmp") as scratch:
        path, hashing = Path(scratch), vault.git("rev-parse", "--show-object-format")
        git = outward.sealed().at(path)
        git("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}", "-b", "base")
        (path / "objects/info/alternates").write_text(f"{vault.path / 'objects'}\n")
        # Not lfs.storage, which git-lfs would apply to a remote on this machine as well.
        (vault.path / "lfs").mkdir(exist_ok=True)
        (path / "lfs").symlink_to(vault.path / "lfs")
        if (vault.path / "shallow").exists():
            shutil.copy(vault.path / "shallow", path)
        url = Path(target.remote).as_uri() if target.remote.startswith("/") else target.remote
        git("config", "remote.origin.url", url)
        git("config", "core.hooksPath", path / "hooks")
        git("config", "lfs.locksverify", "false")
        git("update-ref", "refs/heads/base", base)
        git("update-ref", f"refs/remotes/origin/{target.base_branch}", base)
        yield outward.at(path)
