"""Gathers the fleet's report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from treadle_core.excerpts import one_line
from treadle_core.fleet.bulletins import Concern, Day, Digest, Learned, Waiter
from treadle_core.fleet.ratings import ratings
from treadle_core.loop.duties import Audit, midnight
from treadle_core.loop.facts import VERDICTS
from treadle_core.masking import Masker
from treadle_core.routines.routine import BadFile, Routine
from treadle_core.routines.signs import alarms_of, all_alarms_of
from treadle_core.routines.tasks.audits import alarm_for
from treadle_core.store.reader import Reader
from treadle_core.store.tallies import PEOPLE

WEEK = 7

_PROOFS = ("verified", "measured", "still_passes")


def gather(
    store: Reader,
    roster: Sequence[Routine | BadFile],
    mask: Masker,
    now: datetime,
    timezone: str,
    days: int = WEEK,
) -> Digest:
    """Of today so far and the `days` before it, so that a weekly one leaves no hour out."""
    edges = [midnight(now, timezone, on) for on in range(-days, 2)]
    start = edges[0]
    facts, endings = store.tallies.counts(start), store.census.count_endings(start)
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
        false_claims=facts.get("false_claim", 0),
        verdicts={kind: facts.get(kind, 0) for kind in (*VERDICTS, "no_verdict")},
        learned=tuple(
            Learned(id=lesson.id, stage=lesson.form.stage, text=lesson.form.text)
            for lesson in store.lessons.at(None, "lesson", "rule", "guard")
            if any(receipt.at >= start for receipt in lesson.receipts)
        ),
        waiting=tuple(_waiting(store, mask)),
        ratings=tuple(ratings(loop.race for loop in store.census.races() if loop.race)),
        concerns=(*concerns_about(store, roster, now), *_failed_audits(store, start)),
    )


def day_of(store: Reader, start: datetime, end: datetime) -> Day:
    unpriced = store.tallies.counts(start, end).get("unpriced", 0)
    return Day(day=start.date(), spent=store.tallies.spent(None, start, end), unpriced=unpriced)


def _waiting(store: Reader, mask: Masker) -> Iterator[Waiter]:
    for loop in sorted(store.live(), key=lambda loop: loop.since):
        if loop.needs_a_person or loop.reason == "pull_request":
            goal = one_line(mask(loop.spec.goal), 80)
            yield Waiter(id=loop.id, reason=loop.reason or loop.phase, goal=goal, since=loop.since)


def concerns_about(
    store: Reader, roster: Sequence[Routine | BadFile], now: datetime
) -> Iterator[Concern]:
    """Worked out afresh, so that a digest from a terminal also shows a server that is down."""
    for entry in roster:
        record = store.logbook.record(entry.name, now)
        texts = [entry.problem] if isinstance(entry, BadFile) else []
        alarms = all_alarms_of(store, record, now)
        texts += ["An audit failed." if one.wire == "audit" else one.text for one in alarms]
        if record.paused_by and not texts:
            texts = [f"It was paused by {record.paused_by}."]
        for text in texts:
            yield Concern(routine=entry.name, text=text, is_paused=bool(record.paused_by))
    for alarm in alarms_of(store, store.logbook.record(PEOPLE, now), now):
        yield Concern(routine=None, text=alarm.text)


def _failed_audits(store: Reader, start: datetime) -> Iterator[Concern]:
    for audit in store.census.ended_as("failed", None, start):
        if isinstance(audit.matter, Audit) and (
            found := alarm_for(audit, store.loop(audit.matter.of))
        ):
            yield Concern(routine=None, text=found[0].text)
