import os
from contextlib import suppress
from pathlib import Path

_BLOCK_BYTES = 512


def disk_usage(path: Path) -> int:
    """In bytes, following no link."""
    total, pending = 0, [path]
    while pending:
        with suppress(OSError):
            total += (found := pending.pop()).lstat().st_blocks * _BLOCK_BYTES
            if found.is_dir() and not found.is_symlink():
                pending += map(Path, os.scandir(found))
    return total


def size(in_bytes: int) -> str:
    for unit, name in ((10**12, "TB"), (10**9, "GB"), (10**6, "MB")):
        if in_bytes >= unit:
            return f"{in_bytes / unit:.1f} {name}"
    return f"{in_bytes / 1000:.0f} kB"
