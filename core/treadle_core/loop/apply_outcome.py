"""Takes into a loop all that a job brought, whatever is then decided."""

from typing import assert_never

from .events import Finished
from .evidence import CheckRun, trend_of
from .hooks import RULES
from .mailbox import mark_read
from .model import Loop
from .notes import Snapshot
from .outcomes import (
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
    Returned,
    Ticked,
    TimedOut,
    WentBack,
)
from .records import LastTick, Streaks
from .states import GoBack, Hold, Running, Tick

_REFUSALS_KEPT = 20


def apply_outcome(before: Loop, running: Running, finished: Finished) -> Loop:
    budget = before.budget.charged(finished.cost, for_a_tick=isinstance(running.job, Tick))
    loop = before.but(budget=budget.but(has_gaps=budget.has_gaps or finished.is_unpriced))
    refused = dict.fromkeys((*loop.refused_hosts, *finished.refused_hosts))
    loop = loop.but(refused_hosts=tuple(refused)[-_REFUSALS_KEPT:] if loop.baseline else ())
    loop = loop.but(outputs=finished.outputs or loop.outputs)
    if finished.sandbox and finished.sandbox != loop.spec.sandbox:
        loop = loop.but(spec=loop.spec.sandboxed_as(finished.sandbox))
    job, outcome = running.job, finished.outcome
    match outcome:
        case Prepared(baseline=baseline):
            start = baseline.start
            loop = loop.but(baseline=baseline, checkpoint=start, seen_trees=(start.tree,))
            loop = _with_trend(loop.but(check=baseline.check), baseline.check)
        case WentBack(checkpoint=checkpoint):
            assert isinstance(job, GoBack)
            kept = tuple(tick for tick in loop.lineage if tick < job.to.tick)
            loop = _restore(loop, job.to).but(
                checkpoint=checkpoint,
                check=job.to.check and job.to.check.for_the_same_files(checkpoint),
                lineage=(*kept, job.to.tick),
                rewound_to=job.to.tick,
            )
        case Ticked():
            loop = _count_tick(loop, outcome) if _uses_a_tick(outcome.end, running) else loop
            loop = _keep_work(loop, outcome)
        case Proved(proof=proof, rewritten=rewritten):
            loop = loop.rewritten_as(rewritten).but(proof=proof, breaches=proof.breaches)
            is_unchecked = loop.check is None and not loop.traits.is_measured
            if is_unchecked and proof.run and proof.run.commit == loop.commit:
                loop = _with_trend(loop.but(check=proof.run), proof.run)
    for rules in RULES:
        loop = rules.record(before, loop, outcome)
    is_forked = isinstance(outcome, Prepared)
    return _restore(loop, loop.fork_point.at) if is_forked and loop.fork_point else loop


def _restore(loop: Loop, to: Snapshot) -> Loop:
    """Whatever was concluded about later code no longer holds."""
    for rules in RULES:
        loop = rules.rewind(loop, to)
    trend, history = trend_of([to.check] if to.check else [])
    return loop.but(
        checkpoint=to.checkpoint,
        notes=to.notes,
        check=to.check,
        trend=to.trend or trend,
        check_history=to.check_history or history,
        seen_trees=(to.checkpoint.tree,),
        last_tick=None,
        proof=None,
        approved=None,
        breaches=(),
        streaks=Streaks(),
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
        _with_trend(loop, None if loop.traits.is_measured else tick.check),
        tick.messages_read,
        budget.ticks,
    )
    lineage = (*loop.lineage, budget.ticks)
    return loop.but(budget=budget, lineage=lineage, rewound_to=None).counting(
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
    loop = loop.but(notes=tick.notes, last_tick=last, proof=None)
    if tick.ignored:
        has_any = tick.ignored.names or tick.ignored.without_a_copy
        loop = loop.but(ignored=tick.ignored if has_any else None)
    if loop.traits.is_measured:
        return loop
    is_as_before = tick.checkpoint.commit == loop.commit and not tick.leaves_the_check_to_the_proof
    check = tick.check or (loop.check if is_as_before else None)
    return loop.but(checkpoint=tick.checkpoint, check=check, breaches=tick.breaches)


def _with_trend(loop: Loop, check: CheckRun | None) -> Loop:
    if check is None:
        return loop
    trend, history = trend_of([check])
    return loop.but(trend=loop.trend + trend, check_history=loop.check_history + history)
