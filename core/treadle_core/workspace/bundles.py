"""Moves a vault's own commits to another machine, which clones the project for the rest."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from treadle_core.workspace.vault import Vault


def bundle(vault: Vault, commit: str, known: Iterable[str]) -> bytes | None:
    """All that `commit` has and the `known` commits lack. None if that is nothing."""
    beyond = "".join(f"^{other}\n" for other in known)
    if not vault.git("rev-list", "-1", commit, "--stdin", stdin=beyond):
        return None
    vault.git("update-ref", ref := f"refs/bundled/{commit}", commit)
    return vault.git.raw("bundle", "create", "--quiet", "-", ref, "--stdin", stdin=beyond.encode())


def unbundle(vault: Vault, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=vault.path, prefix="tmp") as file:
        file.write(content)
        file.flush()
        vault.git("bundle", "unbundle", file.name)


def own_large_files(vault: Vault) -> list[Path]:
    """The LFS objects that did not come with the clone."""
    cloned_at = vault.origin_file.stat().st_mtime_ns
    objects = (vault.path / "lfs/objects").glob("*/*/*")
    return [path for path in objects if path.stat().st_mtime_ns >= cloned_at]
