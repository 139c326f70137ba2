"""What all loops have spent today. Job processes share it even while no server runs."""

import re
import threading
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

from treadle_core.files import write_whole

# The closing mark sets a whole entry apart from one that a full disk cut off.
_ENTRY = re.compile(rb"\n(-?\d+\.\d+);")


class DailySpend:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read_file: Path | None = None
        self._read_bytes = 0
        self._sum = Decimal(0)
        self._reading = threading.Lock()

    def add(self, usd: Decimal) -> None:
        with self._today.open("a") as file:
            file.write(f"\n{usd:.8f};")

    def agree_with(self, fleet_total: Decimal) -> None:
        """On a worker: take in what the other machines have spent."""
        if (elsewhere := max(Decimal(0), fleet_total - self._here())) != self._elsewhere():
            write_whole(self._today.with_suffix(".elsewhere"), str(elsewhere))

    def total(self) -> Decimal:
        return self._here() + self._elsewhere()

    def _elsewhere(self) -> Decimal:
        file = self._today.with_suffix(".elsewhere")
        return Decimal(file.read_text() if file.exists() else 0)

    def _here(self) -> Decimal:
        with self._reading:
            return self._read_on()

    def _read_on(self) -> Decimal:
        today = self._today
        if today != self._read_file:
            self._read_file, self._read_bytes, self._sum = today, 0, Decimal(0)
        if today.exists():
            with today.open("rb") as file:
                file.seek(self._read_bytes)
                new = file.read()
            self._read_bytes += new.rfind(b";") + 1
            self._sum += sum(Decimal(amount.decode()) for amount in _ENTRY.findall(new))
        return self._sum

    @property
    def _today(self) -> Path:
        return self._folder / datetime.now(UTC).date().isoformat()
