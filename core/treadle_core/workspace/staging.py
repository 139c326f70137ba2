"""Puts changed files into an index, leaving out those that a commit cannot hold."""

import os
import posixpath
import stat
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path

from treadle_core.files import is_inside
from treadle_core.masking import real_secrets
from .git import Git

MAX_FILE_BYTES = 100_000_000


def stage(
    git: Git, paths: list[str], objections: Callable[[list[str]], dict[str, str]]
) -> dict[str, str]:
    """Returns each path that was left out, with its problem. `objections` finds more."""
    is_reachable = cache(partial(is_inside, git.cwd))
    gone = [p for p in paths if not is_reachable(posixpath.dirname(p)) or _is_gone(git.cwd / p)]
    present = sorted({*paths}.difference(gone))
    problems = {path: problem for path in present if (problem := _problem_with(git.cwd / path))}
    problems |= objections([path for path in present if path not in problems])
    present = [path for path in present if path not in problems]
    _update(git, gone, "--force-remove")
    # Git passes over a name such as `.GIT/x` and still succeeds.
    report = _update(git, present, "--add", "--replace", "--verbose")
    lines = set(report.split("\n"))
    refused = [p for p in present if f"add '{p}'" not in lines and f"add '{p}'" not in report]
    return problems | dict.fromkeys(refused, "has a name that git does not allow")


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


def holding_a_secret(git: Git, base: str, paths: list[str], secrets: Iterable[str]) -> set[str]:
    """In its name or its content. What the base has already is no secret."""

    @cache
    def is_new(secret: bytes) -> bool:
        return git.maybe("grep", "-q", "-F", "-f", "-", base, stdin=os.fsdecode(secret)) is None

    known = [os.fsencode(secret) for secret in real_secrets(secrets)]
    contents = ((path, _name_and_content(git.cwd, path)) for path in (paths if known else ()))
    return {path for path, text in contents if any(one in text and is_new(one) for one in known)}


def _name_and_content(work: Path, path: str) -> bytes:
    file = work / path
    content = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
    return os.fsencode(path) + b"\0" + content
