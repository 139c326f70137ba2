"""Reads, writes and deletes files in folders that an agent can change, or across a crash."""

import hashlib
import os
import secrets
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

_BLOCK_BYTES = 512


def remove(path: Path) -> None:
    """Delete whatever an agent left at `path`, following no link."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Folders may be read-only, as in Go's cache, or nested deeper than Python recurses.
        # Another process may be deleting it too, which makes both meet errors.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"], ["rm", "-rf"]):
            subprocess.run([*command, "--", path], env={}, stderr=subprocess.DEVNULL)
        if path.exists():
            raise OSError(f"{path} cannot be deleted") from None


def empty_out(folder: Path, keeping: Collection[Path] = ()) -> None:
    """Leave a folder with no files, and only those folders. It is quicker than making them anew."""
    if folder.is_symlink() or not folder.is_dir():
        remove(folder)
        folder.mkdir(parents=True)
    folder.chmod(0o700)
    for path in folder.iterdir():
        if path in keeping:
            empty_out(path, keeping)
        else:
            remove(path)


def write_whole(path: Path, content: str | bytes, *, durably: bool = False) -> None:
    """A crash leaves the old content or the new. With `durably`, so does a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.draft")
    try:
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def add_link(source: Path | str, target: Path | str) -> None:
    """For a file that never changes. It is copied if the two lie on different disks."""
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, target)
    except FileExistsError:
        return
    except OSError:
        with private_file(Path(target)) as copy, Path(source).open("rb") as original:
            shutil.copyfileobj(original, copy)


def name_for(*texts: str) -> str:
    """A file name that differs whenever one of the texts does."""
    return hashlib.sha256(os.fsencode("\0".join(texts))).hexdigest()[:24]


@contextmanager
def private_file(path: Path) -> Iterator[BinaryIO]:
    """A file that only its owner can read, and that appears at `path` whole or not at all."""
    target = path.resolve()
    fd, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    draft = Path(name)
    try:
        with os.fdopen(fd, "wb") as file:
            yield file
            file.flush()
            os.fsync(fd)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_untrusted(path: Path, limit: int) -> bytes | None:
    """The start of a file that an agent wrote. None if it is missing, a link, or a pipe."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        return os.read(fd, limit) if stat.S_ISREG(os.fstat(fd).st_mode) else None
    finally:
        os.close(fd)


def real_path(path: Path | str) -> Path | None:
    """Where its links lead. None if one cannot be read, as is often so in /proc."""
    with suppress(OSError, ValueError):
        return Path(os.path.realpath(path))
    return None


def is_inside(root: Path, relative: str) -> bool:
    """Whether the path can be reached from `root` without following a link."""
    steps = accumulate(PurePosixPath(relative).parts, Path.joinpath, initial=root)
    return not any(os.path.islink(step) for step in steps if step != root)  # noqa: PTH114


def disk_usage(path: Path) -> int:
    """In bytes, following no link."""
    total, pending = 0, [str(path)]
    while pending:
        with suppress(OSError):
            found = os.lstat(name := pending.pop())
            total += (
                found.st_blocks * _BLOCK_BYTES // (1 if _is_folder(found) else found.st_nlink or 1)
            )
            if _is_folder(found):
                pending += (f"{name}/{entry}" for entry in os.listdir(name))  # noqa: PTH208
    return total


def _is_folder(found: os.stat_result) -> bool:
    return stat.S_ISDIR(found.st_mode)


def stamp(path: Path) -> list[int]:
    """Changes whenever the file does. Empty if there is no file."""
    try:
        found = path.lstat()
    except OSError:
        return []
    return [found.st_mtime_ns, found.st_size, found.st_ino, found.st_mode]


def has_files(folder: Path) -> bool:
    return folder.exists() and any(folder.iterdir())


class Inside:
    """An attribute for what has this name in its owner's `path`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __set_name__(self, _: type, attribute: str) -> None:
        self._attribute = attribute

    def __get__(self, owner: Any, _: type) -> Path:
        path: Path = vars(owner).setdefault(self._attribute, owner.path / self._name)
        return path
