"""Money that is set aside for requests in flight, so that together they keep to the limits."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path

from treadle_core.agents.protocol import Estimate
from treadle_core.locks import Lock, is_held

_WIDTH = 24


def output_allowance(estimate: Estimate, left: Decimal, free: Decimal) -> Decimal | None:
    """What a request's output may cost. None if it is to wait for the requests in flight.

    `free` is what those leave of `left`. The input's price is not known beforehand, so it is the
    one part that may pass the limit.
    """
    after_input = free - estimate.likely_input
    if free == left:
        return min(estimate.most_output, max(after_input, free / 2))
    if after_input < estimate.enough_output:
        return None
    return min(estimate.most_output, max(after_input / 2, estimate.enough_output))


class SharedReservations:
    """Those of all jobs on this machine. Each is a file, which counts while its owner locks it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def locked(self) -> Iterator[None]:
        """So that no two jobs set the same money aside."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with Lock.wait_for(self._folder / "lock"):
            yield

    def total(self) -> Decimal:
        """Call it under the lock."""
        total = Decimal(0)
        for file in self._folder.glob("*.usd"):
            if not is_held(file):
                file.unlink(missing_ok=True)
                continue
            with suppress(FileNotFoundError):
                total += Decimal(file.read_text())
        return total

    def add(self, usd: Decimal) -> "Held":
        """Call it under the lock."""
        return Held(self._folder / f"{secrets.token_hex(8)}.usd", usd)


class Held:
    def __init__(self, file: Path, usd: Decimal) -> None:
        self._file = file
        self._lock = Lock.wait_for(file)
        self.set(usd)

    def set(self, usd: Decimal) -> None:
        """In place and at one width, so that a reader never finds it half written."""
        self.usd = usd
        os.pwrite(self._lock.fd, f"{usd:0{_WIDTH}.12f}".encode(), 0)

    def release(self) -> None:
        self._file.unlink(missing_ok=True)
        self._lock.release()
