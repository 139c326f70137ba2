"""Counts and sums over what jobs have brought."""

from collections.abc import Collection
from datetime import UTC, datetime
from decimal import Decimal

from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, insert, select

from treadle_core.loop.duties import midnight
from treadle_core.loop.facts import Fact, Kind
from treadle_core.loop.model import Loop
from treadle_core.store.tables import facts
from treadle_core.units import dollars

# In place of a routine's name: the loops that people started.
PEOPLE = ""

_ADD = insert(facts)
_DAY_S = 86_400


class Tallies:
    """Each question is about one routine, or with None about all loops."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, loop: Loop, fact: Fact, now: datetime) -> None:
        routine = loop.spec.duty.routine if loop.spec.duty else PEOPLE
        row = {"routine": routine, "at": now.timestamp(), "kind": fact.kind, "usd": float(fact.usd)}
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
        self, routine: str, kinds: Collection[Kind], most: int, since: datetime | None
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
