"""Locks that the kernel lets go of when their holder dies."""

import fcntl
import os
from pathlib import Path
from typing import Self


class Lock:
    def __init__(self, path: Path) -> None:
        self.fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    @classmethod
    def take(cls, path: Path) -> Self | None:
        """None if someone else holds it."""
        lock = cls(path)
        try:
            fcntl.flock(lock.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.release()
            return None
        return lock

    @classmethod
    def wait_for(cls, path: Path, *, shared: bool = False) -> Self:
        lock = cls(path)
        fcntl.flock(lock.fd, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        return lock

    def release(self) -> None:
        # Closing, unlike unlocking, leaves the lock with any process that was handed a copy.
        os.close(self.fd)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    if lock := Lock.take(path):
        lock.release()
    return lock is None
