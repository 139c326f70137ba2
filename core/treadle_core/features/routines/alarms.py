"""The tripwires, which notice unattended failures, and the alarms and pauses that follow."""

import statistics
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import islice

from treadle_core.engine.holds import HALT
from treadle_core.features.shipping.state import AwaitingMerge
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import BudgetHold
from treadle_core.store.job_stats import PEOPLE
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from treadle_core.text import one_line
from treadle_core.units import duration, midnight, usd
from .records import Alarm, Offer, RoutineState, Tripped
from .state import subject_of
from .store import RoutineStore

FAILURES = 3
SILENCE = timedelta(hours=6)
VERDICTS = 20
MOST_ACCEPTED = Decimal("0.95")
USUAL_DAYS = 14
FEWEST_USUAL_DAYS = 3
TIMES_THE_USUAL = 3
# Less than this is not worth a night's pause, however many times the usual it is.
LEAST_EXCESS = Decimal(1)
_RUNS_LOOKED_AT = 30
_JOBS_LOOKED_AT = 20


def update_alarms(store: Writer, name: str, alarms: Sequence[Alarm], channel: str | None) -> None:
    """One that has paused its routine stands until a resume. Any other clears with its cause."""
    routines = RoutineStore(store)
    record = routines.record(name, store.now)
    wires = {alarm.wire for alarm in alarms}
    kept = tuple(old for old in record.alarms if old.wire in wires or record.paused_by)
    routines.save(record.but(alarms=kept))
    for alarm in alarms:
        if alarm.wire not in {old.wire for old in kept}:
            raise_alarm(store, name, alarm, channel)


def has_changed(record: RoutineState, alarms: Sequence[Alarm]) -> bool:
    now, before = {alarm.wire for alarm in alarms}, {alarm.wire for alarm in record.alarms}
    return not now <= before if record.paused_by else now != before


def raise_alarm(
    store: Writer, name: str, alarm: Alarm, channel: str | None, remedy: Offer | None = None
) -> None:
    """What is merely unknown stops nothing, or an agent that reports no cost could never run."""
    routines = RoutineStore(store)
    record = routines.record(name, store.now)
    pauses = name != PEOPLE and alarm.wire != "unknown"
    paused_by = record.paused_by or ("a tripwire" if pauses else None)
    routines.save(record.but(alarms=(*record.alarms, alarm), paused_by=paused_by))
    news = Tripped(routine=name or None, alarm=alarm, has_paused=pauses, remedy=remedy)
    routines.post(channel, news)


def alarms_of(store: Reader, record: RoutineState, now: datetime) -> list[Alarm]:
    """A record that cannot be read must not pass for a clean one."""
    tripwires = (_repeated_failures, _silence, _lenient_reviewers, _unusual_spend, _unpriced_work)
    try:
        return [alarm for tripwire in tripwires if (alarm := tripwire(store, record, now))]
    except (ValueError, LookupError, ArithmeticError) as error:
        text = f"Its health is unknown: its figures cannot be worked out ({type(error).__name__})."
        return [Alarm(wire="unknown", text=text)]


def all_alarms_of(store: Reader, record: RoutineState, now: datetime) -> tuple[Alarm, ...]:
    """Those that stand, and those that a server would raise if one were running."""
    by_wire = {alarm.wire: alarm for alarm in (*alarms_of(store, record, now), *record.alarms)}
    return tuple(by_wire.values())


def _repeated_failures(store: Reader, record: RoutineState, now: datetime) -> Alarm | None:
    last = list(islice(_failures(store, record, now), FAILURES))
    if len(last) < FAILURES or not all(last):
        return None
    return Alarm(wire="failures", text=f"{FAILURES} runs in a row have failed. The last: {last[0]}")


def _failures(store: Reader, record: RoutineState, now: datetime) -> Iterator[str | None]:
    """Why each run failed, or None, newest first. One under way or stopped does not count."""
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
        of_a_loop = next(filter(None, map(_failure, loops)), None)
        failure = run.detail if run.result == "failed" else of_a_loop
        if failure or all(map(_has_succeeded, loops)):
            yield failure


def _has_succeeded(loop: Loop) -> bool:
    return loop.phase == "done" or loop.waits_for(AwaitingMerge) or _fails_an_audit(loop)


def _fails_an_audit(loop: Loop) -> bool:
    return isinstance(loop.state, Failed) and loop.state.cause == "audit"


def _failure(loop: Loop) -> str | None:
    if isinstance(loop.state, Failed) and not _fails_an_audit(loop):
        return f"loop {loop.id} failed. {one_line(loop.state.detail, 300)}"
    if loop.phase == "exhausted":
        return f"loop {loop.id} ended short of its goal ({loop.reason})."
    return None


def _silence(store: Reader, record: RoutineState, now: datetime) -> Alarm | None:
    owed = record.owed_since or record.due(now)
    if owed is None or record.paused_by or HALT in store.holds(now):
        return None
    routines = RoutineStore(store)
    loops, last = routines.live_loops(record.name), routines.last_run(record.name)
    if any(loop.wakes_at and loop.waits_for(BudgetHold) for loop in loops):
        return None
    if last and last.result == "missed" and not loops:
        # What was in its way has ended, and it owes nothing until its next slot.
        owed = record.due(now) or now
    # A long loop is no silence for as long as it moves.
    span = now - max([owed, *(loop.since for loop in loops)])
    if span < SILENCE:
        return None
    why = "Is a server running?"
    if record.problem:
        why = "Its file cannot be read."
    elif record.owed_since and last and not record.due(now):
        why = f"At its last try, {last.detail.rstrip('.')}."
    text = f"It has been due for {duration(span)}, and has not run. {why}"
    return Alarm(wire="silent", text=text)


def _lenient_reviewers(store: Reader, record: RoutineState, now: datetime) -> Alarm | None:
    kinds = ("passed_review", "failed_review")
    verdicts = store.stats.latest(record.name, kinds, VERDICTS, record.resumed_at)
    accepted = verdicts.count("passed_review")
    if len(verdicts) < VERDICTS or accepted <= MOST_ACCEPTED * VERDICTS:
        return None
    text = f"Reviewers accepted {accepted} of the last {VERDICTS} changes. Can they refuse one?"
    return Alarm(wire="reviewers", text=text)


def _unusual_spend(store: Reader, record: RoutineState, now: datetime) -> Alarm | None:
    """The usual is the median of the days on which anything was spent."""
    zone = record.schedule.timezone if record.schedule else "UTC"
    today = midnight(now, zone)
    days = store.stats.spent_daily(record.name, midnight(now, zone, -USUAL_DAYS), today)
    if len(days) < FEWEST_USUAL_DAYS:
        return None
    usual, since = statistics.median(days), max(today, record.resumed_at or today)
    spent = store.stats.spent(record.name, since, midnight(now, zone, 1))
    if spent <= max(TIMES_THE_USUAL * usual, usual + LEAST_EXCESS):
        return None
    return Alarm(wire="spend", text=f"It has spent {usd(spent)} today. The usual is {usd(usual)}.")


def _unpriced_work(store: Reader, record: RoutineState, now: datetime) -> Alarm | None:
    """For the loops that people started, the digest's figures say so, and it needs no post."""
    jobs = store.stats.latest(record.name, ("spend", "unpriced"), _JOBS_LOOKED_AT, since=None)
    if record.name == PEOPLE or "unpriced" not in jobs:
        return None
    text = "Spend is unknown: an agent ran without saying what it cost, so no budget can hold it."
    return Alarm(wire="unknown", text=text)
