"""Reads and writes the state, runs and notices of routines, and queries the loops they watch."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from treadle_core.loop.model import Loop
from treadle_core.store.reader import HAD_WORK, IS_LISTED, LIVE, Reader, newest_loops
from treadle_core.store.tables import bulletins, events, loops, reports, routines, runs
from .records import ChannelNotice, NoticeContent, Offer, RoutineRun, RoutineState

_RUNS_KEPT_FOR = timedelta(days=100)
_OFFERS_KEPT = 200
_RACES_RATED = 1_000


class RoutineReport(NamedTuple):
    loop_id: str
    # What was last said of the loop.
    status: str | None
    due_at: float | None

    def is_overdue(self, now: datetime) -> bool:
        return self.due_at is not None and self.due_at <= now.timestamp()


class RoutineStore:
    def __init__(self, store: Reader) -> None:
        self._connection = store.connection

    def offers(self) -> dict[str, Offer]:
        """Those of all routines, by key."""
        documents = self._connection.scalars(select(routines.c.document))
        records = map(RoutineState.model_validate_json, documents)
        return {offer.key: offer for record in records for offer in record.offers}

    def record(self, name: str, now: datetime) -> RoutineState:
        """A routine that is new owes no slot from before now."""
        found = self._connection.scalar(select(routines.c.document).where(routines.c.name == name))
        if not found:
            return RoutineState(name=name, cursor=now)
        return RoutineState.model_validate_json(found)

    def save(self, record: RoutineState) -> None:
        self._connection.execute(delete(routines).where(routines.c.name == record.name))
        row = {"name": record.name, "document": record.model_dump_json()}
        self._connection.execute(insert(routines), row)

    def keep_offers(self, name: str, offers: Sequence[Offer], now: datetime) -> None:
        record = self.record(name, now)
        self.save(record.but(offers=(*record.offers, *offers)[-_OFFERS_KEPT:]))

    def has_run(self, name: str, slot: datetime) -> bool:
        return bool(self._runs(name, 1, runs.c.slot == slot.timestamp()))

    def last_runs(self, name: str, most: int, results: Collection[str] = ()) -> list[RoutineRun]:
        """The newest first. With no `results`, those of any."""
        return self._runs(name, most, *([runs.c.result.in_(results)] if results else []))

    def last_run(self, name: str) -> RoutineRun | None:
        return next(iter(self._runs(name, 1)), None)

    def add_run(self, name: str, run: RoutineRun) -> None:
        old = runs.c.slot < (run.at - _RUNS_KEPT_FOR).timestamp()
        # Failures stay, or a monthly routine could never be seen to fail three times.
        did_not_run = runs.c.result.in_(("waived", "missed", "deferred"))
        self._connection.execute(delete(runs).where(runs.c.routine == name, old, did_not_run))
        row = {"routine": name, "slot": run.slot.timestamp()}
        document = run.model_dump_json()
        self._connection.execute(insert(runs), {**row, "result": run.result, "document": document})

    def expect_reports(self, loop_id: str) -> None:
        self._connection.execute(insert(reports), {"loop_id": loop_id, "revision": 0})

    def reports_due(self, now: datetime) -> list[RoutineReport]:
        has_moved = reports.c.revision < loops.c.revision
        due = select(reports.c.loop_id, reports.c.standing, reports.c.due_at).join(loops)
        rows = self._connection.execute(
            due.where(has_moved | (reports.c.due_at <= now.timestamp()))
        )
        return [RoutineReport(*row) for row in rows]

    def reported(self, report: RoutineReport, revision: int) -> None:
        own = update(reports).where(reports.c.loop_id == report.loop_id)
        values = {"standing": report.status, "due_at": report.due_at, "revision": revision}
        self._connection.execute(own.values(values))

    def post(self, channel: str | None, news: NoticeContent) -> None:
        notice = ChannelNotice(channel=channel, news=news)
        self._connection.execute(insert(bulletins), {"document": notice.model_dump_json()})

    def notices(self) -> dict[int, ChannelNotice]:
        """The oldest first."""
        rows = self._connection.execute(select(bulletins).order_by(bulletins.c.id))
        return {number: ChannelNotice.model_validate_json(document) for number, document in rows}

    def amend(self, number: int, notice: ChannelNotice | None) -> None:
        """None once it has been sent."""
        document = notice and notice.model_dump_json()
        change = update(bulletins).values(document=document) if document else delete(bulletins)
        self._connection.execute(change.where(bulletins.c.id == number))

    def count_endings(self, since: datetime) -> dict[tuple[str, str | None], int]:
        """By state and reason. Children, attempts and audits are parts of other loops' work."""
        counted = select(loops.c.state, loops.c.reason, func.count()).where(
            loops.c.state.not_in(LIVE),
            loops.c.since >= since.timestamp(),
            loops.c.parent.is_(None),
            loops.c.kind != "question",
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

    def live_loops(self, routine: str) -> list[Loop]:
        is_live = loops.c.state.in_(LIVE)
        return newest_loops(self._connection, loops.c.routine == routine, is_live, IS_LISTED)

    def last_loop(self, routine: str) -> Loop | None:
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

    def _runs(self, name: str, most: int, *conditions: ColumnElement[bool]) -> list[RoutineRun]:
        found = select(runs.c.document).where(runs.c.routine == name, *conditions)
        documents = self._connection.scalars(found.order_by(runs.c.slot.desc()).limit(most))
        return list(map(RoutineRun.model_validate_json, documents))
