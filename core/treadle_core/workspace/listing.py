"""Lists how a work tree differs from an index."""

import shutil
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from treadle_core.files import read_untrusted
from .git import Git

_PLACEHOLDER = ".treadle-placeholder"
_LONGEST_LINK = 5_000


def differences(git: Git, index: Path, excludes: Sequence[str]) -> dict[str, bool]:
    """Each file that differs, and whether it is new.

    A repository inside counts as a plain folder, and a further work tree as nothing.
    """
    found = _list(git.with_index(index), "--modified", *excludes)
    edited = {path: False for path, is_new in found.items() if not is_new}
    folders = [path for path in found if path.endswith("/")]
    copies = _work_trees_among(git, found)
    folders += [f"{path}/" for path in edited if _is_folder(git.cwd / path)]
    if folders:
        found = _list_through(folders, git, index, excludes)
    return {path: new for path, new in (found | edited).items() if not path.startswith(copies)}


def further_work_trees(git: Git, excludes: Sequence[str]) -> tuple[str, ...]:
    return _work_trees_among(git, _list(git, *excludes))


def ignored_among(git: Git, paths: Sequence[str]) -> set[str]:
    """By `.gitignore` alone. With `./` before it, no name is taken for a pathspec's magic."""
    asking = ("--no-literal-pathspecs", "check-ignore", "--no-index", "-z", "--stdin")
    listing = "".join(f"./{path}\0" for path in paths)
    answer = git.maybe(*asking, stdin=listing) if paths else None
    return {path.removeprefix("./") for path in (answer or "").split("\0")[:-1]}


def _list_through(
    folders: list[str], git: Git, index: Path, excludes: Sequence[str]
) -> dict[str, bool]:
    """Git stops at a folder with a `.git` in it, unless the index has a file there."""
    scratch = index.with_name("scratch-index")
    shutil.copy2(index, scratch)
    git = git.with_index(scratch)
    blob = git("hash-object", "--stdin")
    while True:
        listing = "".join(f"100644 {blob}\t{folder}{_PLACEHOLDER}\0" for folder in folders)
        git("update-index", "-z", "--index-info", stdin=listing)
        found = _list(git, *excludes)
        deeper = [path for path in found if path.endswith("/")]
        if set(deeper) <= set(folders):
            return found
        folders = deeper


def _list(git: Git, *options: str) -> dict[str, bool]:
    tagged = git.fields("ls-files", "-z", "-t", "--others", *options)
    return {entry[2:]: entry.startswith("?") for entry in tagged}


def _work_trees_among(git: Git, found: dict[str, bool]) -> tuple[str, ...]:
    """Git does not know a work tree whose link names the checkout by its path in the sandbox."""
    new = {path[: path.rfind("/") + 1] for path, is_new in found.items() if is_new}
    above = {one for path in new for one in accumulate(f"{p}/" for p in path.split("/")[:-1])}
    return tuple(folder for folder in above if _is_a_worktree(git.cwd / folder))


def _is_a_worktree(folder: Path) -> bool:
    link = read_untrusted(folder / ".git", _LONGEST_LINK) or b""
    return link.startswith(b"gitdir: ") and b"/.git/worktrees/" in link


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir() and not path.is_symlink()
    except OSError:
        return False
