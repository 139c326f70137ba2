"""Turns the paths that people grant into real ones, without those that must stay hidden."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice

PathName = os.PathLike[str] | str

_MOST_LINKS = 40
_MOST_SEARCHED = 10_000
_SCAN_AGAIN_AFTER_S = 60


def around(hidden: Iterable[PathName], paths: Iterable[PathName]) -> tuple[str, ...]:
    """A grant cannot have a hole, so a folder that holds something hidden is split up."""
    parts = list(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path)))
    for one in map(os.path.realpath, hidden):
        parts = [part for path in parts for part in _without(one, path)]
    return tuple(parts)


def links_to(paths: Iterable[PathName]) -> tuple[tuple[str, str], ...]:
    """The symbolic links on the way to these paths, each with its target."""
    links: dict[str, str] = {}
    for path in map(str, paths):
        here, ahead, followed = "/", path.split("/")[::-1], 0
        while ahead and followed < _MOST_LINKS:
            step = os.path.normpath(os.path.join(here, ahead.pop()))
            try:
                links[step] = target = os.readlink(step)
            except OSError:
                here = step
            else:
                here, followed = "/" if target.startswith("/") else here, followed + 1
                ahead += target.split("/")[::-1]
    return tuple(links.items())


def lies_in(path: str, folders: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder.removesuffix('/')}/") for folder in folders)


def sockets_in(paths: Iterable[str]) -> list[str]:
    found = (entry.path for path in paths for top, *_ in os.walk(path) for entry in _entries(top))
    return [path for path in islice(found, _MOST_SEARCHED) if _is_a_socket(path)]


def _is_a_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.lstat(path).st_mode)
    return False


def private_in(folder: str) -> tuple[str, ...]:
    """What Treadle's user may read there, though not every user may."""
    return _private_in(folder, time.monotonic() // _SCAN_AGAIN_AFTER_S)


@lru_cache(maxsize=1)
def _private_in(folder: str, _period: float) -> tuple[str, ...]:
    return tuple(path for path in _closed_to_others(folder) if os.access(path, os.R_OK))


def _closed_to_others(folder: str) -> Iterator[str]:
    for entry in _entries(folder):
        with suppress(OSError):
            found = entry.stat(follow_symlinks=False)
            if found.st_mode & stat.S_IROTH:
                yield from _closed_to_others(entry.path) if stat.S_ISDIR(found.st_mode) else ()
            elif found.st_size:
                yield entry.path


def _without(hidden: str, path: str) -> Iterator[str]:
    if lies_in(path, [hidden]):
        return
    if not lies_in(hidden, [path]):
        yield path
        return
    for child in _entries(path):
        if not child.is_symlink():
            yield from _without(hidden, child.path)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError):
        return list(os.scandir(folder))
    return []
