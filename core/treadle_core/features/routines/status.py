"""What operators can see of a routine."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from treadle_core.engine.engine import Engine
from treadle_core.loop.model import Loop
from .alarms import all_alarms_of
from .records import Alarm, RoutineRun, RoutineState
from .routine import BadFile, Routine
from .store import RoutineStore


@dataclass(frozen=True)
class RoutineStatus:
    entry: Routine | BadFile
    record: RoutineState
    alarms: tuple[Alarm, ...]
    last_run: RoutineRun | None
    loops: tuple[Loop, ...]
    spent_today: Decimal
    next_run: datetime | None


def status_of(engine: Engine, entry: Routine | BadFile) -> RoutineStatus:
    now = engine.store.clock()
    schedule = entry.schedule if isinstance(entry, Routine) else None
    timezone = schedule.timezone if schedule else "UTC"
    with engine.store.read() as store:
        routines = RoutineStore(store)
        record, last = routines.record(entry.name, now), routines.last_run(entry.name)
        return RoutineStatus(
            entry=entry,
            record=record,
            alarms=all_alarms_of(store, record, now),
            last_run=last,
            loops=tuple(map(store.loop, last.loops if last else ())),
            spent_today=store.stats.spent_on(entry.name, now, timezone),
            next_run=schedule.after(now) if schedule and not record.paused_by else None,
        )
