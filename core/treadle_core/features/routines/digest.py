"""Gathers the digest: what all loops have spent, proved and learned, and what needs a person."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import get_args

from treadle_core.features.learning.store import Lessons
from treadle_core.features.race.ratings import ratings
from treadle_core.features.race.state import standings_of
from treadle_core.features.review.verdicts import Decision
from treadle_core.features.shipping.state import AwaitingMerge
from treadle_core.masking import Masker
from treadle_core.store.job_stats import PEOPLE
from treadle_core.store.reader import Reader
from treadle_core.text import one_line
from treadle_core.units import midnight
from .alarms import alarms_of, all_alarms_of
from .records import Day, Digest, Learned, ReportedAlarm, WaitingLoop
from .routine import BadFile, Routine
from .run_context import Found, RunContext
from .state import Audit, subject_of
from .store import RoutineStore
from .tasks.audits import alarm_for

WEEK = 7

_PROOFS = ("verified", "measured", "still_passes")


def find(context: RunContext) -> Found:
    mask, zone = context.settings.mask, context.routine.schedule.timezone
    with context.engine.store.read() as store:
        return Found(news=gather(store, context.routine_files(), mask, context.now, zone))


def gather(
    store: Reader,
    routine_files: Sequence[Routine | BadFile],
    mask: Masker,
    now: datetime,
    timezone: str,
    days: int = WEEK,
) -> Digest:
    """Of today so far and the `days` before it, so that a weekly one leaves no hour out."""
    edges = [midnight(now, timezone, on) for on in range(-days, 2)]
    start, routines = edges[0], RoutineStore(store)
    counts, endings = store.stats.counts(start), routines.count_endings(start)
    idle_runs = endings.pop(("done", "nothing_to_do"), 0)
    by_state = Counter[str]()
    for (state, _), loops in endings.items():
        by_state[state] += loops
    return Digest(
        days=tuple(day_of(store, *span) for span in pairwise(edges)),
        timezone=timezone,
        endings=by_state,
        proved=sum(endings.get(("done", proof), 0) for proof in _PROOFS),
        idle_runs=idle_runs,
        false_claims=counts.get("false_claim", 0),
        verdicts={kind: counts.get(kind, 0) for kind in (*get_args(Decision), "no_verdict")},
        learned=tuple(
            Learned(id=lesson.id, stage=lesson.form.stage, text=lesson.form.text)
            for lesson in Lessons(store).at(None, "lesson", "rule", "guard")
            if any(receipt.at >= start for receipt in lesson.receipts)
        ),
        waiting=tuple(_waiting(store, mask)),
        ratings=tuple(ratings(map(standings_of, routines.races()))),
        concerns=(*current_alarms(store, routine_files, now), *_failed_audits(store, start)),
    )


def day_of(store: Reader, start: datetime, end: datetime) -> Day:
    unpriced = store.stats.counts(start, end).get("unpriced", 0)
    return Day(day=start.date(), spent=store.stats.spent(None, start, end), unpriced=unpriced)


def _waiting(store: Reader, mask: Masker) -> Iterator[WaitingLoop]:
    for loop in sorted(store.live(), key=lambda loop: loop.since):
        if loop.needs_a_person or loop.waits_for(AwaitingMerge):
            goal = one_line(mask(loop.spec.goal), 80)
            yield WaitingLoop(
                id=loop.id, reason=loop.reason or loop.phase, goal=goal, since=loop.since
            )


def current_alarms(
    store: Reader, routine_files: Sequence[Routine | BadFile], now: datetime
) -> Iterator[ReportedAlarm]:
    """Worked out afresh, so that a digest from a terminal also shows a server that is down."""
    routines = RoutineStore(store)
    for entry in routine_files:
        record = routines.record(entry.name, now)
        texts = [entry.problem] if isinstance(entry, BadFile) else []
        alarms = all_alarms_of(store, record, now)
        texts += ["An audit failed." if one.wire == "audit" else one.text for one in alarms]
        for text in texts:
            yield ReportedAlarm(routine=entry.name, text=text, is_paused=bool(record.paused_by))
    for alarm in alarms_of(store, routines.record(PEOPLE, now), now):
        yield ReportedAlarm(routine=None, text=alarm.text)


def _failed_audits(store: Reader, start: datetime) -> Iterator[ReportedAlarm]:
    for audit in RoutineStore(store).ended_as("failed", None, start):
        if isinstance(subject := subject_of(audit), Audit) and (
            found := alarm_for(audit, store.loop(subject.of))
        ):
            yield ReportedAlarm(routine=None, text=found[0].text)
