"""What all loops have spent today. Tick processes share it even while no server runs."""

import re
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

# The closing mark sets a whole entry apart from one that a full disk cut off.
_ENTRY = re.compile(rb"\n(-?\d+\.\d+);")


def next_day(now: datetime) -> datetime:
    return datetime.combine(now.astimezone(UTC).date() + timedelta(days=1), time(), UTC)


class Tally:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read_file: Path | None = None
        self._read_bytes = 0
        self._sum = Decimal(0)

    def add(self, usd: Decimal) -> None:
        with self._today.open("a") as file:
            file.write(f"\n{usd:.8f};")

    def total(self) -> Decimal:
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
