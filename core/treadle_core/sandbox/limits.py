"""Measures what a loop uses of memory, disk and processes, against its limits."""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from treadle_core.disk_space import is_nearly_full
from treadle_core.files import disk_usage, write_whole
from treadle_core.frozen import Frozen
from treadle_core.loop.outcomes import FULL_DISK, OverLimit

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
# Adding up a folder may take this share of the time.
_MEASURING_SHARE = 0.02
# A loop that is resumed while it is over its limit needs room to clean up.
_ROOM_TO_CLEAN_BYTES = 64 << 20


class Allowance(Frozen):
    memory: int
    disk: int
    processes: int


class LimitPassed(Exception):
    def __init__(self, outcome: OverLimit) -> None:
        self.outcome = outcome


def passed_in_machine(allowance: Allowance, root: int) -> OverLimit | None:
    """`root` is the open root folder of a sandbox that has its own /proc."""
    top = f"/proc/self/fd/{root}"
    pids = [name for name in os.listdir(f"{top}/proc") if name.isdigit() and name != "1"]
    shared = _used_bytes(f"{top}/dev/shm") + _used_bytes(f"{top}/run")
    return _passed(allowance, [f"{top}/proc/{pid}" for pid in pids], shared)


def passed_by_descendants(allowance: Allowance) -> OverLimit | None:
    descendants = psutil.Process().children(recursive=True)
    return _passed(allowance, [f"/proc/{process.pid}" for process in descendants], 0)


class DiskMeter:
    """Adding up a checkout is slow, so it is done seldom, or when the disk has filled enough."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._folder = folder
        self._limit = limit
        self._record = folder / "records/disk-usage.json"
        self._measured, self._filled, self._due_at = 0, 0, 0.0
        with suppress(OSError, ValueError):
            self._measured, self._filled, self._due_at = json.loads(self._record.read_text())
        self._at_most = self._measured
        self._was_over = self._measured if self._measured > limit else 0

    def passed(self, *, is_final: bool) -> OverLimit | None:
        if is_nearly_full(self._folder):
            return FULL_DISK
        tolerated = self._limit
        if self._was_over and not is_final:
            tolerated = self._was_over + _ROOM_TO_CLEAN_BYTES
        filled = _used_bytes(str(self._folder))
        self._at_most += max(0, filled - self._filled)
        self._filled = filled
        if self._at_most > tolerated or time.time() >= self._due_at:
            self._measure()
        if self._measured > tolerated:
            return OverLimit(limit="disk", used=self._measured, allowed=self._limit)
        return None

    def _measure(self) -> None:
        began = time.time()
        self._at_most = self._measured = disk_usage(self._folder)
        self._due_at = began + max(1, (time.time() - began) / _MEASURING_SHARE)
        with suppress(OSError):
            write_whole(self._record, json.dumps([self._measured, self._filled, self._due_at]))


def _passed(allowance: Allowance, processes: list[str], shared: int) -> OverLimit | None:
    if len(processes) > allowance.processes:
        return OverLimit(limit="processes", used=len(processes), allowed=allowance.processes)
    # The quick sum counts a page once for each process that has it.
    if shared + sum(map(_resident, processes)) <= allowance.memory:
        return None
    shares = [_shares(process) for process in processes]
    used = _total(shares, "Pss_Anon", "SwapPss") + max(shared, _total(shares, "Pss_Shmem"))
    if used <= allowance.memory:
        return None
    return OverLimit(limit="memory", used=used, allowed=allowance.memory)


def _resident(process: str) -> int:
    with suppress(OSError, IndexError), open(f"{process}/statm", "rb") as file:
        return int(file.read().split()[1]) * _PAGE_BYTES
    return 0


def _shares(process: str) -> dict[str, int]:
    try:
        rows = map(str.split, Path(process, "smaps_rollup").read_text().splitlines()[1:])
        return {row[0].removesuffix(":"): int(row[1]) * 1024 for row in rows}
    except OSError:
        return {"Pss_Anon": _resident(process)}


def _total(shares: Iterable[dict[str, int]], *kinds: str) -> int:
    return sum(share.get(kind, 0) for share in shares for kind in kinds)


def _used_bytes(path: str) -> int:
    system = os.statvfs(path)
    return (system.f_blocks - system.f_bfree) * system.f_frsize
