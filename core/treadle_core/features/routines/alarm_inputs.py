"""Reads from the store what the tripwires look at."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from treadle_core.engine.holds import HALT
from treadle_core.features.routines import tripwires
from treadle_core.features.routines.loop_stats import LoopStats
from treadle_core.features.routines.routine_state import Alarm, RoutineState
from treadle_core.features.routines.state import subject_of
from treadle_core.features.routines.store import RoutineStore
from treadle_core.features.shipping.state import AwaitingMerge
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import BudgetHold
from treadle_core.store.job_stats import PEOPLE
from treadle_core.store.reader import Reader
from treadle_core.text import one_line
from treadle_core.units import midnight

_RUNS_LOOKED_AT = 30
_JOBS_LOOKED_AT = 20


def alarms_of(store: Reader, record: RoutineState, now: datetime) -> list[Alarm]:
    """A record that cannot be read must not pass for a clean one."""
    try:
        return list(tripwires.tripped(_signs(store, record, now)))
    except (ValueError, LookupError, ArithmeticError) as error:
        text = f"Its health is unknown: its figures cannot be worked out ({type(error).__name__})."
        return [Alarm(wire="unknown", text=text)]


def all_alarms_of(store: Reader, record: RoutineState, now: datetime) -> tuple[Alarm, ...]:
    """Those that stand, and those that a server would sound if one were running."""
    return tuple(
        {one.wire: one for one in (*alarms_of(store, record, now), *record.alarms)}.values()
    )


def _signs(store: Reader, record: RoutineState, now: datetime) -> tripwires.AlarmInputs:
    name, since, stats = record.name, record.resumed_at, store.stats
    zone = record.schedule.timezone if record.schedule else "UTC"
    today = midnight(now, zone)
    priced = stats.latest(name, ("spend", "unpriced"), _JOBS_LOOKED_AT, since=None)
    reviews = stats.latest(name, ("passed_review", "failed_review"), tripwires.VERDICTS, since)
    return tripwires.AlarmInputs(
        failures=list(islice(_failures(store, record, now), tripwires.FAILURES)),
        silence=_silence(store, record, now),
        verdicts=[kind == "passed_review" for kind in reviews],
        spent_today=stats.spent(name, max(today, since or today), midnight(now, zone, 1)),
        spent_before=stats.spent_daily(name, midnight(now, zone, -tripwires.USUAL_DAYS), today),
        # The digest's own figures say so for the rest, where it needs no post.
        has_unpriced_work="unpriced" in priced and name != PEOPLE,
    )


def _failures(store: Reader, record: RoutineState, now: datetime) -> Iterator[str | None]:
    """A run that is under way, or that someone stopped, is neither a failure nor a success."""
    counted, too_hard = ("started", "posted", "idle", "failed"), set[str]()
    for run in RoutineStore(store).last_runs(record.name, _RUNS_LOOKED_AT, counted):
        if record.resumed_at and run.at < record.resumed_at:
            return
        loops = [store.loop(loop_id) for loop_id in run.loops]
        # One issue that is too hard gets its own label, and says nothing of the routine.
        subjects = {one.key for x in loops if (one := subject_of(x)) and x.phase == "exhausted"}
        if subjects & too_hard or run.at > now:
            continue
        too_hard |= subjects
        failure = (
            run.detail if run.result == "failed" else next(filter(None, map(_failure, loops)), None)
        )
        if failure or all(map(_has_come_through, loops)):
            yield failure


def _has_come_through(loop: Loop) -> bool:
    return loop.phase == "done" or loop.waits_for(AwaitingMerge) or _fails_an_audit(loop)


def _fails_an_audit(loop: Loop) -> bool:
    return isinstance(loop.state, Failed) and loop.state.cause == "audit"


def _failure(loop: Loop) -> str | None:
    if isinstance(loop.state, Failed) and not _fails_an_audit(loop):
        return f"loop {loop.id} failed. {one_line(loop.state.detail, 300)}"
    if loop.phase == "exhausted":
        return f"loop {loop.id} ended short of its goal ({loop.reason})."
    return None


def _silence(store: Reader, record: RoutineState, now: datetime) -> tuple[timedelta, str] | None:
    owed = record.owed_since or record.due(now)
    if owed is None or record.paused_by or HALT in store.holds(now):
        return None
    loops, last = (
        LoopStats(store).live_of(record.name),
        RoutineStore(store).last_runs(record.name, 1),
    )
    if any(loop.wakes_at and loop.waits_for(BudgetHold) for loop in loops):
        return None
    if last and last[0].result == "missed" and not loops:
        # What was in its way has ended, and it owes nothing until its next slot.
        owed = record.due(now) or now
    # A long loop is no silence for as long as it moves.
    silence = now - max([owed, *(loop.since for loop in loops)])
    if record.problem:
        return silence, "Its file cannot be read."
    if record.owed_since and last and not record.due(now):
        return silence, f"At its last try, {last[0].detail.rstrip('.')}."
    return silence, "Is a server running?"
