"""The `.git` that programs find in a checkout or submodule. Treadle never runs git on it."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from treadle_core.files import empty_out, has_files
from .checkpoint_repo import LFS_FILTER, CheckpointRepo

# In each sandbox's home, so that it also holds for the repositories that a test makes.
IDENTITY = {".config/git/config": "[user]\n\tname = Agent\n\temail = agent@localhost\n"}
_CONFIG = "[core]\n\trepositoryFormatVersion = 1\n[submodule]\n\tactive = .\n"
_SHA256 = "[extensions]\n\tobjectFormat = sha256\n"


def write_git_dir(
    folder: Path,
    checkpoints: CheckpointRepo,
    index: Path,
    commit: str,
    excluded: Sequence[str],
    branch: str | None = None,
) -> None:
    git_dir = folder / ".git"
    files = {
        "HEAD": f"ref: refs/heads/{branch}\n" if branch else f"{commit}\n",
        **({f"refs/heads/{branch}": f"{commit}\n"} if branch else {}),
        "objects/info/alternates": f"{checkpoints.path / 'objects'}\n",
        "info/exclude": "\n".join(excluded),
        "config": _CONFIG
        + (_SHA256 if len(commit) > 40 else "")
        + (LFS_FILTER if checkpoints.uses_lfs else ""),
    }
    empty_out(git_dir, keeping={git_dir / up for name in files for up in Path(name).parents})
    (git_dir / "refs").mkdir(exist_ok=True)
    for name, text in files.items():
        (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (git_dir / name).write_bytes(os.fsencode(text))
    for kept in (checkpoints.path / "packed-refs", checkpoints.path / "shallow"):
        if kept.exists():
            shutil.copy2(kept, git_dir)
    if index.exists():
        shutil.copy2(index, git_dir / "index")
    # These have moved since the clone.
    if has_files(moved := checkpoints.path / "refs/remotes"):
        shutil.copytree(moved, git_dir / "refs/remotes")
