"""Takes into a loop all that a job brought, whatever is then decided."""

from decimal import Decimal
from typing import assert_never

from treadle_core.loop.events import Finished
from treadle_core.loop.evidence import Checkpoint, CheckRun, Proof
from treadle_core.loop.mailbox import mark_read
from treadle_core.loop.metrics import Candidate, Climb
from treadle_core.loop.model import LastTick, Loop, Streaks
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import (
    AgentEnd,
    Crashed,
    Failed,
    Interrupted,
    Outage,
    OutOfMoney,
    OverLimit,
    Prepared,
    Proved,
    RateLimited,
    Refreshed,
    Returned,
    Reviewed,
    Shipped,
    Ticked,
    TimedOut,
    WentBack,
)
from treadle_core.loop.reflection import with_mishap
from treadle_core.loop.states import (
    GoBack,
    Hold,
    Running,
    Tick,
)
from treadle_core.loop.verdicts import Round, Verdict

_REFUSALS_KEPT = 20


def keep(loop: Loop, running: Running, finished: Finished) -> Loop:
    budget = loop.budget.charged(finished.cost, for_a_tick=isinstance(running.job, Tick))
    loop = loop.but(budget=budget.but(has_gaps=budget.has_gaps or finished.is_unpriced))
    refused = dict.fromkeys((*loop.refused_hosts, *finished.refused_hosts))
    loop = loop.but(refused_hosts=tuple(refused)[-_REFUSALS_KEPT:] if loop.baseline else ())
    match finished.outcome:
        case Prepared(baseline=baseline, given=Checkpoint() as given):
            review = Round(commit=given.commit, number=1, reviewers=1)
            return loop.but(baseline=baseline, checkpoint=given, round=review)
        case Prepared(baseline=baseline):
            start = baseline.start
            loop = loop.but(baseline=baseline, checkpoint=start, seen_trees=(start.tree,))
            loop = _with_trend(loop.but(check=baseline.check), baseline.check)
            if (metric := loop.spec.metric) and (reading := baseline.reading):
                loop = loop.but(climb=Climb(metric=metric, start=reading, best=reading.value))
            return _restore(loop, loop.seed.at) if loop.seed else loop
        case WentBack(checkpoint=checkpoint):
            assert isinstance(running.job, GoBack)
            to = running.job.to
            kept = tuple(tick for tick in loop.lineage if tick < to.tick)
            loop = _restore(loop, to.but(checkpoint=checkpoint))
            return loop.but(lineage=(*kept, to.tick), rewound_to=to.tick)
        case Ticked() as tick:
            if _uses_a_tick(tick.end, running):
                loop = _count_tick(loop, tick)
            return _keep_work(loop, tick)
        case Shipped(shipment=shipment):
            return loop.but(shipment=shipment, feedback=())
        case Refreshed() as refreshed:
            return _keep_merge(loop, refreshed)
        case Proved(proof=proof):
            return _keep_proof(loop, proof)
        case Reviewed(verdict=Verdict(decision="revise" | "reject", findings=findings)):
            found = "\n".join(f"{finding.path}: {finding.text}" for finding in findings)
            return with_mishap(loop, "A reviewer did not accept the change.", found)
        case _:
            return loop


def _restore(loop: Loop, snapshot: Snapshot) -> Loop:
    """Whatever was concluded about later code no longer holds."""
    return _with_trend(loop, snapshot.check if snapshot.check != loop.check else None).but(
        checkpoint=snapshot.checkpoint,
        climb=loop.climb
        and loop.climb.but(best=snapshot.value or Decimal(0), candidate=None, failure=None),
        notes=snapshot.notes,
        check=snapshot.check,
        seen_trees=(snapshot.checkpoint.tree,),
        last_tick=None,
        proof=None,
        approved=None,
        rejected=None,
        advice=None,
        breaches=(),
        streaks=Streaks(),
    )


def _keep_proof(loop: Loop, proof: Proof) -> Loop:
    loop = loop.but(proof=proof, breaches=proof.breaches)
    if proof.run and not proof.run.passed:
        return with_mishap(loop, "The check failed on a fresh checkout.", proof.run.output)
    if proof.hidden_check_passed is False:
        return with_mishap(loop, "The visible check passed, and the hidden one failed.")
    return loop


def _keep_merge(loop: Loop, refreshed: Refreshed) -> Loop:
    """From here on the change is measured against the new base, and must pass its gates again."""
    assert loop.baseline
    return loop.but(
        baseline=loop.baseline.but(start=refreshed.base),
        checkpoint=refreshed.checkpoint,
        climb=loop.climb and loop.climb.but(candidate=None),
        conflicts=refreshed.conflicts,
        refreshed_after=loop.budget.ticks,
        lineage=(),
        proof=None,
        approved=None,
    )


def _uses_a_tick(end: AgentEnd, running: Running) -> bool:
    """A tick that was cut off through no fault of the loop's is free."""
    match end:
        case RateLimited() | Outage() | OverLimit():
            return False
        case OutOfMoney():
            return not end.daily
        case Interrupted():
            return not isinstance(running.cut_for, Hold)
        case Returned() | Crashed() | TimedOut() | Failed():
            return True
        case _:
            assert_never(end)


def _count_tick(loop: Loop, tick: Ticked) -> Loop:
    budget = loop.budget.but(ticks=loop.budget.ticks + 1)
    loop = mark_read(
        _with_trend(loop, None if loop.climb else tick.check), tick.messages_read, budget.ticks
    )
    lineage = (*loop.lineage, budget.ticks)
    return loop.but(budget=budget, lineage=lineage, rejected=None, rewound_to=None).counting(
        idle=loop.streaks.idle + 1,
        crashes=loop.streaks.crashes + 1 if isinstance(tick.end, Crashed) else 0,
        holds=0,
    )


def _keep_work(loop: Loop, tick: Ticked) -> Loop:
    if tick.checkpoint.tree not in loop.seen_trees:
        loop = loop.but(seen_trees=(*loop.seen_trees, tick.checkpoint.tree)).counting(
            idle=0, stall_critiques=0
        )
    last = LastTick(end=tick.end, output=tick.output, added_notes=tick.notes.gain_on(loop.notes))
    used = tuple(dict.fromkeys((*loop.lessons_used, *tick.lessons_used)))
    loop = loop.but(notes=tick.notes, last_tick=last, proof=None, lessons_used=used)
    if tick.ignored:
        loop = loop.but(ignored=tick.ignored if tick.ignored.names else None)
    if loop.climb:
        work = Candidate(checkpoint=tick.checkpoint, check=tick.check, paths=tick.changed)
        return loop.but(climb=loop.climb.but(candidate=work, has_left_litter=False))
    return loop.but(
        checkpoint=tick.checkpoint, check=tick.check or loop.check, breaches=tick.breaches
    )


def _with_trend(loop: Loop, check: CheckRun | None) -> Loop:
    if check is None:
        return loop
    result = f"{check.failing} failing" if check.failing else check.result
    counted = () if check.failing is None else (check.failing,)
    return loop.but(trend=(*loop.trend, *counted), check_history=(*loop.check_history, result))
