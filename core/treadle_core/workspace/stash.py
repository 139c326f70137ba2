"""Takes back what an agent had stashed when it was cut off, since its `.git` is thrown away.

Git never runs on that folder. The stash's objects are copied out of it as plain files.
"""

import re
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from treadle_core.files import is_inside, read_untrusted, write_whole
from .checkpoint_repo import CheckpointRepo
from .git import Git, GitError
from .staging import MAX_FILE_BYTES


def pop_stash(checkpoints: CheckpointRepo, work: Path) -> None:
    """The latest one, if its changes still fit the files."""
    if patch := stashed_changes(checkpoints, work):
        apply_if_it_fits(checkpoints.git.with_work_tree(work), patch)


def apply_if_it_fits(git: Git, patch: bytes, *options: str) -> None:
    with suppress(GitError, OSError):
        git.raw("apply", "--whitespace=nowarn", *options, stdin=patch)


def stashed_changes(checkpoints: CheckpointRepo, work: Path) -> bytes:
    """The latest stash, as a patch. Empty if there is none, or it cannot be read."""
    ref = is_inside(work, ".git/refs/stash") and read_untrusted(work / ".git/refs/stash", 100)
    if not (ref and re.fullmatch(rb"[0-9a-f]{40,64}\n", ref)):
        return b""
    with suppress(GitError, OSError), tempfile.TemporaryDirectory(dir=work.parent) as objects:
        for file in work.glob(".git/objects/[0-9a-f][0-9a-f]/*"):
            if is_inside(work, str(file.relative_to(work))):
                content = read_untrusted(file, MAX_FILE_BYTES) or b""
                write_whole(Path(objects, *file.parts[-2:]), content)
        stash, git = ref.decode().strip(), checkpoints.git
        git = replace(git, env={**git.env, "GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{objects}"'})
        showing = ("diff-tree", "-p", "--binary", "--no-commit-id")
        patch = git.raw(*showing, f"{stash}^", stash)
        if git.maybe("rev-parse", "--verify", untracked := f"{stash}^3"):
            patch += git.raw(*showing, "--root", untracked)
        return patch
    return b""
