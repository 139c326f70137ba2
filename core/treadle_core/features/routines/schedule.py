"""When a routine is due: its cron line and its time zone."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from treadle_core.frozen import Frozen
from treadle_core.text import nearest

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_ANY_DAY = datetime(2026, 1, 1, tzinfo=UTC)


class Schedule(Frozen):
    cron: str
    timezone: str

    @property
    def in_words(self) -> str:
        return f"{CronSim(self.cron, _ANY_DAY).explain()} ({self.timezone})"

    def after(self, moment: datetime) -> datetime:
        """A set time that a clock change skips comes right after it. One that it repeats, once."""
        slots = CronSim(self.cron, moment.astimezone(ZoneInfo(self.timezone)))
        # Two times of one zone compare by the wall clock, which goes back in autumn.
        return next(utc for slot in slots if (utc := slot.astimezone(UTC)) > moment)


def parse_cron(text: str) -> str:
    cron = _NAMED.get(text.lower(), " ".join(text.upper().split()))
    try:
        next(CronSim(cron, _ANY_DAY))
    except (CronSimError, StopIteration):
        raise ValueError("needs five cron fields that can come true, such as 0 3 * * 1-5") from None
    return cron


def parse_timezone(text: str) -> str:
    if name := _zones().get(text.lower().replace(" ", "_")):
        return name
    guess = nearest(text, [*_zones()])
    raise ValueError(f"needs a zone's name, such as {_zones()[guess] if guess else 'Europe/Paris'}")


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
