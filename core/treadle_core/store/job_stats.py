"""Counts and sums over what jobs have brought."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from decimal import Decimal

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, insert, select

from treadle_core.loop.events import Charged, Event, Finished
from treadle_core.loop.model import Loop
from treadle_core.units import dollars, midnight
from .tables import facts

# In place of a routine's name: the loops that people started.
PEOPLE = ""

_ADD = insert(facts)
_DAY_S = 86_400


def stats_of(before: Loop, event: Event, after: Loop) -> Iterator[tuple[str, Decimal]]:
    """What any loop's event adds, as kinds and amounts."""
    if isinstance(event, Charged):
        yield "spend", event.usd
    if isinstance(event, Finished) and (event.cost or event.is_unpriced):
        yield ("spend", event.cost.usd) if event.cost else ("unpriced", Decimal(0))
    if after.streaks.false_claims > before.streaks.false_claims:
        yield "false_claim", Decimal(0)


class JobStats:
    """Each question is about one routine, or with None about all loops."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, routine: str, kind: str, usd: Decimal, now: datetime) -> None:
        row = {"routine": routine, "at": now.timestamp(), "kind": kind, "usd": float(usd)}
        self._connection.execute(_ADD, row)

    def spent(self, routine: str | None, start: datetime, end: datetime) -> Decimal:
        total = select(func.sum(facts.c.usd)).where(*_within(routine, start, end))
        return dollars(self._connection.scalar(total))

    def spent_on(self, routine: str | None, day: datetime, timezone: str) -> Decimal:
        return self.spent(routine, midnight(day, timezone), midnight(day, timezone, 1))

    def spent_daily(self, routine: str, start: datetime, end: datetime) -> list[Decimal]:
        """For each 24 hours from `start` in which anything was spent."""
        day = ((cast(facts.c.at, BigInteger) - int(start.timestamp())) // _DAY_S).label("day")
        totals = select(day, func.sum(facts.c.usd)).where(*_within(routine, start, end))
        return [
            dollars(total) for _, total in self._connection.execute(totals.group_by("day")) if total
        ]

    def counts(self, start: datetime, end: datetime | None = None) -> dict[str, int]:
        counted = select(facts.c.kind, func.count()).where(*_within(None, start, end))
        return dict(self._connection.execute(counted.group_by(facts.c.kind)).all())

    def latest(
        self, routine: str, kinds: Collection[str], most: int, since: datetime | None
    ) -> list[str]:
        """Their kinds, the newest first."""
        start = since or datetime.fromtimestamp(0, UTC)
        found = select(facts.c.kind).where(facts.c.kind.in_(kinds), *_within(routine, start, None))
        return list(self._connection.scalars(found.order_by(facts.c.at.desc()).limit(most)))


def _within(
    routine: str | None, start: datetime, end: datetime | None
) -> list[ColumnElement[bool]]:
    return [
        facts.c.at >= start.timestamp(),
        *([facts.c.at < end.timestamp()] if end else []),
        *([] if routine is None else [facts.c.routine == routine]),
    ]
