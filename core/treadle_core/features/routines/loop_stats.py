"""Questions about many loops at once, for routines and the digest."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import func, select

from treadle_core.loop.model import Loop
from treadle_core.store.reader import HAD_WORK, IS_LISTED, LIVE, Reader, newest_loops
from treadle_core.store.tables import events, loops

_RACES_RATED = 1_000


class LoopStats:
    def __init__(self, store: Reader) -> None:
        self._connection = store.connection

    def count_endings(self, since: datetime) -> dict[tuple[str, str | None], int]:
        """By state and reason. Children, attempts and audits are parts of other loops' work."""
        counted = select(loops.c.state, loops.c.reason, func.count()).where(
            loops.c.state.not_in(LIVE),
            loops.c.since >= since.timestamp(),
            loops.c.parent.is_(None),
            ~func.coalesce(loops.c.subject, "").startswith("audit "),
        )
        rows = self._connection.execute(counted.group_by(loops.c.state, loops.c.reason))
        return {(state, reason): many for state, reason, many in rows}

    def ended_as(self, state: str, project: str | None, since: datetime) -> list[Loop]:
        """With no project, those of all."""
        is_recent, is_own = loops.c.since >= since.timestamp(), loops.c.parent.is_(None)
        scope = [loops.c.project == project] if project else []
        return newest_loops(
            self._connection, loops.c.state == state, is_recent, is_own, HAD_WORK, *scope
        )

    def races(self) -> list[Loop]:
        """The oldest first."""
        return newest_loops(self._connection, loops.c.kind == "race", limit=_RACES_RATED)[::-1]

    def live_of(self, routine: str) -> list[Loop]:
        is_live = loops.c.state.in_(LIVE)
        return newest_loops(self._connection, loops.c.routine == routine, is_live, IS_LISTED)

    def last_of(self, routine: str) -> Loop | None:
        """Its latest loop that had anything to do."""
        found = newest_loops(self._connection, loops.c.routine == routine, HAD_WORK, limit=1)
        return found[0] if found else None

    def routines_of(self, ids: Iterable[str]) -> list[str | None]:
        return list(self._connection.scalars(select(loops.c.routine).where(loops.c.id.in_([*ids]))))

    def live_subjects(self) -> set[str | None]:
        return set(self._connection.scalars(select(loops.c.subject).where(loops.c.state.in_(LIVE))))

    def states_about(self, subject: str) -> list[str]:
        found = select(loops.c.state).where(loops.c.subject == subject)
        return list(self._connection.scalars(found))

    def last_event(self) -> int:
        return self._connection.scalar(select(func.max(events.c.id))) or 0
