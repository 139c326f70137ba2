"""Ends every process that a job started: on time, on request, and when the job is over."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta

import psutil

from .backends.namespaces import HELPER_NAME
from .backends.syscalls import adopt_orphans

# Every sandboxed process inherits this variable, with a value that only its job has.
JOB_TAG = "TREADLE_JOB"
_KILL_AGAIN_S = 0.05


class CutShort(Exception):
    """The job was told to end."""


@dataclass
class Deadline:
    timed_out: bool = False


class Supervisor:
    """Owns this process's signals. Programs get SIGKILL at once, which none can ignore."""

    def __init__(self) -> None:
        self.is_cut = False
        self._ended: set[int] = set()
        self._watch: Deadline | None = None
        self._has_all_ended = False
        adopt_orphans()
        signal.signal(signal.SIGTERM, lambda *_: self.cut())
        signal.signal(signal.SIGALRM, lambda *_: self._on_alarm())

    @property
    def processes_ended(self) -> int:
        """How many processes the cut killed."""
        return len(self._ended)

    def cut(self) -> None:
        self.is_cut = True
        if self._watch:
            # The repeating alarm also catches a program that is only about to start.
            signal.setitimer(signal.ITIMER_REAL, 1e-6, _KILL_AGAIN_S)

    @contextmanager
    def watching(self, limit: timedelta) -> Iterator[Deadline]:
        """Nothing started in this block outlives the block, the limit, or a cut."""
        self._watch = watch = Deadline()
        self._has_all_ended = False
        reap()
        signal.setitimer(signal.ITIMER_REAL, limit.total_seconds(), _KILL_AGAIN_S)
        try:
            if self.is_cut:
                raise CutShort
            yield watch
        finally:
            self._watch = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            self.clear()

    def note_all_ended(self) -> None:
        """All that is left of this block's sandbox is exiting by itself."""
        self._has_all_ended = True

    def clear(self) -> None:
        if not self._has_all_ended:
            self._count(end_descendants())

    def kill_all(self) -> None:
        """From any thread. Whoever waits for the programs reaps them."""
        self._count(_kill(psutil.Process().children(recursive=True)))

    def _on_alarm(self) -> None:
        if watch := self._watch:
            # Taken away meanwhile, so that a slow sweep is not interrupted by the next one.
            self._watch = None
            watch.timed_out = watch.timed_out or not self.is_cut
            self.kill_all()
            self._watch = watch

    def _count(self, killed: set[int]) -> None:
        if self.is_cut:
            self._ended |= killed


def end_descendants() -> set[int]:
    """Kill and reap until this process has no child left."""
    killed: set[int] = set()
    while reap():
        killed |= _kill(psutil.Process().children(recursive=True))
        with suppress(ChildProcessError):
            os.wait()
    return killed


def reap() -> bool:
    """Collect the children that have exited. True if any still run."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def end_tagged(tag: str) -> None:
    """Kill what a job left behind when it died too suddenly to do so itself."""
    while _kill(
        [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(JOB_TAG) == tag
        ]
    ):
        pass


def _kill(processes: list[psutil.Process]) -> set[int]:
    """Returns those that were alive. They are counted first, since a sandbox dies as one."""
    alive = {process.pid for process in processes if _is_a_live_program(process)}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return alive


def _is_a_live_program(process: psutil.Process) -> bool:
    with suppress(psutil.Error), process.oneshot():
        return process.status() != psutil.STATUS_ZOMBIE and process.name() != HELPER_NAME
    return False
