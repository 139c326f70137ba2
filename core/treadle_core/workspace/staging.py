"""Puts changed files into an index, leaving out those that a commit cannot hold."""

import os
import posixpath
import stat
from functools import cache, partial
from pathlib import Path

from treadle_core.workspace.git import Git
from treadle_core.workspace.places import is_inside

MAX_FILE_BYTES = 100_000_000


def stage(git: Git, paths: list[str]) -> list[str]:
    """Returns the reasons why some of the paths were left out."""
    is_reachable = cache(partial(is_inside, git.cwd))
    gone, present, left_out = [], [], []
    for path in paths:
        if not is_reachable(posixpath.dirname(path)) or _is_gone(git.cwd / path):
            gone.append(path)
        elif problem := _problem_with(git.cwd / path):
            left_out.append(f"{path} {problem}")
        else:
            present.append(path)
    _update(git, gone, "--force-remove")
    # Git passes over a name such as `.GIT/x` and still succeeds.
    report = _update(git, present, "--add", "--replace", "--verbose")
    lines = set(report.split("\n"))
    refused = [p for p in present if f"add '{p}'" not in lines and f"add '{p}'" not in report]
    return left_out + [f"{path} has a name that git does not allow" for path in refused]


def _update(git: Git, paths: list[str], *options: str) -> str:
    listing = "".join(f"{path}\0" for path in paths)
    return git("update-index", *options, "-z", "--stdin", stdin=listing) if paths else ""


def _is_gone(file: Path) -> bool:
    try:
        return stat.S_ISDIR(file.lstat().st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _problem_with(file: Path) -> str | None:
    try:
        found = file.lstat()
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    if stat.S_ISLNK(found.st_mode):
        return None
    if not stat.S_ISREG(found.st_mode) or not os.access(file, os.R_OK):
        return "cannot be read as a file"
    return "is larger than 100 MB" if found.st_size > MAX_FILE_BYTES else None
