"""Does several things at once, each in a fork of the job process that has its own sandboxes."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import IO, TypeVar

from .backends.syscalls import adopt_orphans
from .supervisor import CutShort, Supervisor

Result = TypeVar("Result")
# Each task has time limits of its own.
_NO_LIMIT = timedelta(days=365)


def side_by_side(
    supervisor: Supervisor, tasks: Sequence[Callable[[], Result]]
) -> list[Result | None]:
    """None for a task that raised an error."""
    with ExitStack() as stack:
        answers = [stack.enter_context(tempfile.TemporaryFile()) for _ in tasks]
        with supervisor.watching(_NO_LIMIT):
            for child in [*map(_fork, tasks, answers)]:
                os.waitpid(child, 0)
        if supervisor.is_cut:
            raise CutShort
        return [next(_read(answer), None) for answer in answers]


def _fork(task: Callable[[], Result], answer: IO[bytes]) -> int:
    if child := os.fork():
        return child
    try:
        adopt_orphans()
        pickle.dump(task(), answer)
        answer.flush()
    finally:
        os._exit(0)


def _read(answer: IO[bytes]) -> Iterator[Result]:
    answer.seek(0)
    with suppress(EOFError, pickle.UnpicklingError):
        yield pickle.load(answer)
