"""Runs the routines: reads their files, fires the slots that are due, and checks the tripwires."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import datetime, timedelta

from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.forges.github.api import Cache
from treadle_core.store.job_stats import PEOPLE
from .alarms import alarms_of, has_changed, update_alarms
from .firing import fire
from .records import RoutineState, UnreadableRoutine
from .reporting import Reporter
from .routine import BadFile, Routine, RoutineFiles
from .store import RoutineStore

log = logging.getLogger(__name__)

_TURN_S = 1
_IDLE_TURN_S = 5
_CHECK_AT_LEAST_EVERY = timedelta(minutes=1)
# A cursor further ahead than this was left by a wrong clock, and would silence the routine.
_MOST_AHEAD = timedelta(days=1)
_TRY_AGAIN_AFTER = timedelta(minutes=5)
_MOST_PAGES = 2_000


class RoutineScheduler:
    def __init__(self, engine: Engine, routine_files: RoutineFiles) -> None:
        self._engine = engine
        self._routine_files = routine_files
        self._pages: Cache = {}
        self._reporter = Reporter(engine, self._pages)
        self._last_checked: tuple[int, datetime] | None = None

    async def run(self) -> None:
        while True:
            has_routines = True
            try:
                has_routines = await asyncio.to_thread(self.turn)
            except Exception as error:
                log.error("Routines must wait: %s", error, exc_info=not isinstance(error, Refused))
            await asyncio.sleep(_TURN_S if has_routines else _IDLE_TURN_S)

    def turn(self) -> bool:
        """Do all that is due now. False if there is no routine."""
        entries, now = self._routine_files(), self._engine.store.clock()
        due = [entry for entry in entries if self._is_due(self._sync_with_file(entry, now), now)]
        is_halted = self._engine.is_halted
        # Labels come first, so that an issue whose last attempt has just failed is not taken again.
        has_reported = not is_halted and self._reporter.report_all()
        ready = [
            entry
            for entry in due
            if isinstance(entry, Routine)
            and not is_halted
            and (has_reported or entry.task != "issues")
        ]
        self._check_alarms(entries, now, about_to_fire=ready)
        for routine in ready:
            self._fire(routine, now)
        if ready:
            self._check_alarms(entries, now, about_to_fire=())
        if len(self._pages) > _MOST_PAGES:
            self._pages.clear()
        return bool(entries)

    def _sync_with_file(self, entry: Routine | BadFile, now: datetime) -> RoutineState:
        with self._engine.store.read() as store:
            record = RoutineStore(store).record(entry.name, now)
        if _with_file(record, entry, now) == record:
            return record
        with self._engine.store.write() as store:
            routines = RoutineStore(store)
            before = routines.record(entry.name, now)
            routines.save(record := _with_file(before, entry, now))
            if record.problem and record.problem != before.problem:
                news = UnreadableRoutine(routine=entry.name, problem=record.problem)
                routines.post(record.channel, news)
        return record

    def _is_due(self, record: RoutineState, now: datetime) -> bool:
        if record.due(now):
            return True
        if record.paused_by or not record.owed_since:
            return False
        with self._engine.store.read() as store:
            [last] = RoutineStore(store).last_runs(record.name, 1)
        return last.result == "deferred" and now - last.at >= _TRY_AGAIN_AFTER

    def _fire(self, routine: Routine, now: datetime) -> None:
        """A tripwire may have paused it since its record was read."""
        with self._engine.store.read() as store:
            record = RoutineStore(store).record(routine.name, now)
        slot = record.due(now)
        if (
            not record.paused_by
            and (slot or record.owed_since)
            and (run := fire(self._engine, self._routine_files, routine, slot, self._pages))
        ):
            log.info("Routine %s: %s %s", routine.name, run.result, run.detail)

    def _check_alarms(
        self, entries: Sequence[Routine | BadFile], now: datetime, about_to_fire: Sequence[Routine]
    ) -> None:
        """A routine that is about to catch up after downtime is late, and not silent."""
        with self._engine.store.read() as store:
            routines = RoutineStore(store)
            latest = routines.last_event()
            if not about_to_fire and self._is_fresh(latest, now, has_routines=bool(entries)):
                return
            names = (PEOPLE, *(entry.name for entry in entries))
            records = [routines.record(name, now) for name in names]
            found = [(record, alarms_of(store, record, now)) for record in records]
        late = {routine.name for routine in about_to_fire}
        digests = (e.channel for e in entries if isinstance(e, Routine) and e.task == "digest")
        digest_channel = next(digests, None)
        for record, tripped in found:
            alarms = [one for one in tripped if one.wire != "silent" or record.name not in late]
            if has_changed(record, alarms):
                with self._engine.store.write() as store:
                    update_alarms(store, record.name, alarms, record.channel or digest_channel)
        self._last_checked = None if late else (latest, now)

    def _is_fresh(self, latest: int, now: datetime, *, has_routines: bool) -> bool:
        if self._last_checked is None:
            return False
        seen, at = self._last_checked
        return abs(now - at) < _CHECK_AT_LEAST_EVERY and (seen == latest or not has_routines)


def _with_file(record: RoutineState, entry: Routine | BadFile, now: datetime) -> RoutineState:
    if isinstance(entry, BadFile):
        return record.but(problem=entry.problem, channel=entry.channel or record.channel)
    starts_afresh = entry.schedule != record.schedule or record.cursor > now + _MOST_AHEAD
    record = record.but(cursor=now, owed_since=None) if starts_afresh else record
    return record.but(schedule=entry.schedule, channel=entry.channel, problem=None)
