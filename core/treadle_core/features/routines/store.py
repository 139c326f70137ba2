"""The rows of routines: their records, their runs, their loops, and what they have to tell."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, delete, insert, select, update

from treadle_core.features.routines.channel_notices import ChannelNotice
from treadle_core.features.routines.routine_state import RoutineRun, RoutineState
from treadle_core.store.reader import Reader
from treadle_core.store.tables import bulletins, loops, reports, routines, runs

_RUNS_KEPT_FOR = timedelta(days=100)


class RoutineReport(NamedTuple):
    loop_id: str
    # What was last said of the loop.
    standing: str | None
    due_at: float | None

    def is_overdue(self, now: datetime) -> bool:
        return self.due_at is not None and self.due_at <= now.timestamp()


class RoutineStore:
    def __init__(self, store: Reader) -> None:
        self._connection = store.connection

    def records(self) -> dict[str, RoutineState]:
        rows = self._connection.execute(select(routines.c.name, routines.c.document))
        return {name: RoutineState.model_validate_json(document) for name, document in rows}

    def record(self, name: str, now: datetime) -> RoutineState:
        """A routine that is new owes no slot from before now."""
        found = self._connection.scalar(select(routines.c.document).where(routines.c.name == name))
        return (
            RoutineState.model_validate_json(found)
            if found
            else RoutineState(name=name, cursor=now)
        )

    def save(self, record: RoutineState) -> None:
        self._connection.execute(delete(routines).where(routines.c.name == record.name))
        row = {"name": record.name, "document": record.model_dump_json()}
        self._connection.execute(insert(routines), row)

    def has_run(self, name: str, slot: datetime) -> bool:
        return bool(self._runs(name, 1, runs.c.slot == slot.timestamp()))

    def last_runs(self, name: str, most: int, results: Collection[str] = ()) -> list[RoutineRun]:
        """The newest first. With no `results`, those of any."""
        return self._runs(name, most, *([runs.c.result.in_(results)] if results else []))

    def add_run(self, name: str, run: RoutineRun) -> None:
        old = runs.c.slot < (run.at - _RUNS_KEPT_FOR).timestamp()
        # Failures stay, or a monthly routine could never be seen to fail three times.
        is_dull = runs.c.result.in_(("waived", "missed", "deferred"))
        self._connection.execute(delete(runs).where(runs.c.routine == name, old, is_dull))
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
        values = {"standing": report.standing, "due_at": report.due_at, "revision": revision}
        self._connection.execute(own.values(values))

    def post(self, notice: ChannelNotice) -> None:
        self._connection.execute(insert(bulletins), {"document": notice.model_dump_json()})

    def bulletins(self) -> dict[int, ChannelNotice]:
        """The oldest first."""
        rows = self._connection.execute(select(bulletins).order_by(bulletins.c.id))
        return {number: ChannelNotice.model_validate_json(document) for number, document in rows}

    def amend(self, number: int, notice: ChannelNotice | None) -> None:
        """None once it has been sent."""
        document = notice and notice.model_dump_json()
        change = update(bulletins).values(document=document) if document else delete(bulletins)
        self._connection.execute(change.where(bulletins.c.id == number))

    def _runs(self, name: str, most: int, *conditions: ColumnElement[bool]) -> list[RoutineRun]:
        found = select(runs.c.document).where(runs.c.routine == name, *conditions)
        documents = self._connection.scalars(found.order_by(runs.c.slot.desc()).limit(most))
        return list(map(RoutineRun.model_validate_json, documents))
