"""A job's permission to run, where another machine would take it over.

It is a file that holds a time on this machine's own clock. A job with no such file needs no lease.
"""

import os
import time
from pathlib import Path

_WIDTH = 20


def uptime() -> float:
    """It cannot be set, and goes on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def extend(path: Path, until: float) -> None:
    """In place and in one write, because the keeper reads it through a file that it has open."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.pwrite(fd, f"{until:{_WIDTH}.3f}".encode(), 0)
    finally:
        os.close(fd)


def has_run_out(fd: int) -> bool:
    return float(os.pread(fd, _WIDTH, 0) or 0) < uptime()
