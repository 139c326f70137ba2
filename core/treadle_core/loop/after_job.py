"""What follows when a job ends."""

from datetime import datetime

from treadle_core.loop import climbing
from treadle_core.loop.duties import Audit
from treadle_core.loop.events import Finished
from treadle_core.loop.evidence import Baseline, CheckRun, Proof
from treadle_core.loop.gates import after_review, go_on, through_gates
from treadle_core.loop.keeping import keep
from treadle_core.loop.model import Loop
from treadle_core.loop.moves import (
    STRIKES,
    carry_on,
    end_early,
    hold,
    is_stalled,
    over_limit,
    queue,
    rest,
    run,
    setback,
    settle,
    wait,
)
from treadle_core.loop.outcomes import (
    Advised,
    Crashed,
    Failed,
    HandedOver,
    Interrupted,
    NothingToDo,
    NotShipped,
    Obstructed,
    Outcome,
    OutOfMoney,
    OverLimit,
    Prepared,
    Proved,
    Ticked,
    Weighed,
)
from treadle_core.loop.race.rules import after_choosing
from treadle_core.loop.reflection import as_reflected
from treadle_core.loop.shipping import after_shipping
from treadle_core.loop.states import (
    CannotShip,
    Choose,
    Critique,
    Done,
    DoubtfulCheck,
    Exhausted,
    GoBack,
    HandOver,
    Hold,
    Paused,
    Prepare,
    Prove,
    Question,
    Reflect,
    Refresh,
    RefusedHosts,
    Rest,
    Review,
    Running,
    Ship,
    Stopped,
    Tick,
    Waiting,
    Work,
)
from treadle_core.loop.verdicts import Advice


def after_job(loop: Loop, running: Running, finished: Finished, now: datetime) -> Loop:
    outcome, job, instead = finished.outcome, running.job, running.cut_for
    if isinstance(job, HandOver):
        return _after_handover(loop, job, outcome, instead)
    loop = keep(loop, running, finished)
    if isinstance(job, Reflect):
        return _after_reflection(as_reflected(loop), job.then, instead)
    if isinstance(instead, Stopped):
        return end_early(loop, instead.but(processes_ended=finished.processes_ended))
    if isinstance(instead, GoBack):
        return run(loop, instead)
    if isinstance(job, GoBack):
        if isinstance(outcome, Failed):
            return rest(loop, outcome)
        return rest(loop, Paused()) if loop.will_pause else carry_on(loop)
    end = outcome.end if isinstance(outcome, Ticked) else outcome
    if isinstance(end, OverLimit) and isinstance(loop.matter, Audit):
        return rest(loop, Failed(cause="check", detail=f"It used {over_limit(end).detail}."))
    if isinstance(end, OverLimit):
        return hold(loop, over_limit(end), then=job)
    was_cut = isinstance(end, Interrupted)
    if was_cut and (instead or not isinstance(job, Review | Critique | Choose)):
        return _after_interruption(loop, job, instead)
    return _after_work(loop.counting(interruptions=0), job, outcome, now)


def _after_work(loop: Loop, job: Work, outcome: Outcome, now: datetime) -> Loop:
    match job, outcome:
        case Review(), _:
            return after_review(loop, outcome, now)
        case Choose(), _:
            return after_choosing(loop, outcome)
        case Critique(), _:
            return _after_critique(loop, outcome)
        case ((Ship() | Refresh()) as shipping, _):
            return after_shipping(loop, shipping, outcome)
        case _, Failed() as failed:
            return rest(loop, failed)
        case _, NothingToDo():
            return rest(loop, Done(evidence="nothing_to_do"))
        case _, Obstructed() as obstacle:
            reason = (RefusedHosts if obstacle.hosts else DoubtfulCheck)(obstacle=obstacle)
            return rest(loop, Waiting(reason=reason, then=Prepare()))
        case _, NotShipped(detail=detail):
            return rest(loop, Waiting(reason=CannotShip(detail=detail), then=Prepare()))
        case _, Prepared(baseline=Baseline(check=CheckRun(ran_no_tests=True))) if (
            not loop.goes_anyway
        ):
            return wait(loop, DoubtfulCheck())
        case _, Prepared():
            return carry_on(loop)
        case _, Ticked() as tick:
            return _after_tick(loop, tick, now)
        case _, Weighed() as weighed:
            return climbing.after_weighing(loop, weighed)
        case _, Proved(proof=proof):
            return _after_proof(loop, proof)
        case _:
            raise ValueError(f"A {job.kind} job cannot come out as {outcome.kind}.")


def _after_critique(loop: Loop, outcome: Outcome) -> Loop:
    """A critic that fails has simply given no advice."""
    advice = outcome.advice if isinstance(outcome, Advised) else Advice(tick=loop.budget.ticks)
    if is_stalled(loop):
        loop = loop.counting(stall_critiques=1)
    loop = loop.but(advice=advice)
    return wait(loop, Question(text=advice.question)) if advice.question else carry_on(loop)


def _after_interruption(loop: Loop, job: Work, halt: Hold | None) -> Loop:
    if halt and isinstance(job, Tick) and loop.budget.limit_hit:
        return carry_on(loop)
    if halt:
        return hold(loop, halt, then=job)
    loop = loop.counting(interruptions=loop.streaks.interruptions + 1)
    if loop.streaks.interruptions >= STRIKES:
        detail = (
            f"The tick process was killed {STRIKES} times in a row. "
            "Check whether the machine runs out of memory, then resume."
        )
        return rest(loop, Failed(cause="interrupted", detail=detail))
    return carry_on(loop) if isinstance(job, Tick) else queue(loop, job)


def _after_tick(loop: Loop, tick: Ticked, now: datetime) -> Loop:
    if isinstance(tick.end, Failed):
        return rest(loop, tick.end)
    if loop.climb:
        return _after_a_metric_tick(loop, tick, now)
    if _is_ready_for_proof(loop, tick):
        return queue(loop, Prove())
    loop = _note_claim(loop, is_false=tick.check is not None and not tick.check.passed)
    if tick.notes.question:
        return wait(loop, Question(text=tick.notes.question, choices=tick.notes.choices))
    if (pause := setback(loop, tick.end, now)) and not loop.budget.limit_hit:
        return hold(loop, pause, then=Tick())
    return carry_on(loop)


def _after_a_metric_tick(loop: Loop, tick: Ticked, now: datetime) -> Loop:
    """One that was cut off for free is not judged, and the next goes on from its work."""
    if pause := setback(loop, tick.end, now):
        return carry_on(loop) if loop.budget.limit_hit else hold(loop, pause, then=Tick())
    if tick.end == OutOfMoney(daily=True):
        return carry_on(loop)
    return climbing.after_tick(loop, tick)


def _is_ready_for_proof(loop: Loop, tick: Ticked) -> bool:
    assert loop.baseline
    if tick.checkpoint.left_out or tick.breaches or loop.unread:
        return False
    if loop.spec.check is None:
        return tick.notes.status == "done" and not isinstance(tick.end, Crashed)
    if tick.check is None or not tick.check.passed:
        return False
    check_says_it_all = (
        loop.spec.has_own_check
        and loop.baseline.is_red
        and not tick.checkpoint.adds_tests
        # A check that was green already cannot show that a reviewer's or CI's point was met.
        and not (loop.is_sent_back or loop.feedback)
    )
    return tick.notes.status == "done" or (check_says_it_all and tick.notes.status != "blocked")


def _note_claim(loop: Loop, *, is_false: bool) -> Loop:
    was_caught = is_false and loop.notes.status == "done"
    return loop.counting(false_claims=loop.streaks.false_claims + 1 if was_caught else 0)


def _after_proof(loop: Loop, proof: Proof) -> Loop:
    assert loop.checkpoint
    if proof.commit != loop.checkpoint.commit:
        return carry_on(loop.but(proof=None))
    if loop.climb:
        return climbing.after_last_proof(loop, proof)
    loop = _note_claim(loop, is_false=not proof.passed)
    return through_gates(loop.but(conflicts=())) if proof.passed else carry_on(loop)


def _after_handover(loop: Loop, job: HandOver, outcome: Outcome, instead: object) -> Loop:
    if isinstance(outcome, HandedOver):
        return _arrive(loop.but(delivery=outcome.delivery), job.then, instead)
    why = outcome.detail if isinstance(outcome, Failed) else "The process was killed."
    detail = f"The work could not be handed over, and is kept in the loop's workspace. {why}"
    return loop.but(state=Failed(cause="handover", detail=detail))


def _after_reflection(loop: Loop, ending: Rest, instead: object) -> Loop:
    """The ending was settled before, and stands unless there is a reason and room to go on."""
    if loop.budget.limit_hit and not isinstance(instead, GoBack):
        return loop.but(state=ending, will_pause=False)
    after = _arrive(loop, ending, instead)
    if isinstance(instead, Stopped) and not after.has_ended:
        return loop.but(state=instead, will_pause=False)
    return after


def _arrive(loop: Loop, state: Rest, instead: object) -> Loop:
    """Come to the rest that was decided on, unless an operator has rewound or resumed meanwhile."""
    if isinstance(instead, GoBack):
        return run(loop, instead)
    if isinstance(state, Paused) and not loop.will_pause:
        return go_on(loop, state.then)
    if isinstance(state, Exhausted) and state.limit != "plateau" and not loop.budget.limit_hit:
        return carry_on(loop)
    return settle(loop, state)
