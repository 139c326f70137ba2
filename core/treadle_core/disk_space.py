"""Whether the home's disk is nearly full, and a reserve with which Treadle can then say so."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

_LEAST_FREE_BYTES = 256 << 20
_LEAST_FREE_SHARE = 0.05
_RESERVE = "reserve"
_RESERVE_BYTES = 4 << 20


def is_nearly_full(folder: Path, margin: int = 1) -> bool:
    """Programs are ended at a `margin` of 1, and none is started at 2."""
    disk = shutil.disk_usage(folder)
    least = min(_LEAST_FREE_BYTES, disk.total * _LEAST_FREE_SHARE)
    # Giving up the reserve must not make a full disk look as if it had room.
    return disk.free < margin * max(least, _RESERVE_BYTES * 1.5)


def keep_reserve(home: Path) -> None:
    if not ((home / _RESERVE).exists() or is_nearly_full(home, margin=4)):
        with suppress(OSError), (home / _RESERVE).open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, _RESERVE_BYTES)


def make_room(home: Path) -> None:
    """Call it before a write that must not fail."""
    with suppress(OSError):
        if shutil.disk_usage(home).free < _RESERVE_BYTES // 4:
            (home / _RESERVE).unlink()
