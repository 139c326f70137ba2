"""What follows when a job ends."""

from datetime import datetime

from .apply_outcome import apply_outcome
from .events import Finished
from .evidence import Baseline, CheckRun, Proof
from .hooks import first_answer
from .model import Loop
from .outcomes import (
    FULL_DISK,
    Crashed,
    Failed,
    HandedOver,
    Interrupted,
    Obstructed,
    Outcome,
    OverLimit,
    Prepared,
    Proved,
    Ticked,
)
from .states import (
    JUDGES,
    ClosingJob,
    DoubtfulCheck,
    Exhausted,
    GoBack,
    HandOver,
    Hold,
    IdleState,
    Paused,
    Prepare,
    Prove,
    QueuedJob,
    RefusedHosts,
    Running,
    Stopped,
    Tick,
    Waiting,
)
from .transitions import (
    STRIKES,
    ask_operator,
    end_early,
    full_disk,
    hold,
    next_step,
    over_limit,
    provider_hold,
    queue,
    rest,
    resume_job,
    run,
    settle,
    through_gates,
    wait,
)


def after_job(loop: Loop, running: Running, finished: Finished, now: datetime) -> Loop:
    outcome, job, instead = finished.outcome, running.job, running.cut_for
    if isinstance(job, HandOver):
        return _after_handover(loop, job, outcome, instead)
    loop = apply_outcome(loop, running, finished)
    if isinstance(job, ClosingJob):
        return _after_closing(loop, job.then, instead)
    if isinstance(instead, Stopped):
        return end_early(loop, instead.but(processes_ended=finished.processes_ended))
    if isinstance(instead, GoBack):
        return run(loop, instead)
    if isinstance(job, GoBack):
        if isinstance(outcome, Failed):
            return rest(loop, outcome)
        return rest(loop, Paused()) if loop.will_pause else next_step(loop)
    assert isinstance(job, QueuedJob)
    end = outcome.end if isinstance(outcome, Ticked) else outcome
    if end == FULL_DISK:
        return hold(loop, full_disk(now), then=job)
    if isinstance(end, OverLimit) and loop.traits.only_inspects and loop.baseline is None:
        return rest(loop, Failed(cause="check", detail=f"It used {over_limit(end).detail}."))
    if isinstance(end, OverLimit):
        return hold(loop, over_limit(end), then=job)
    # A judge that was killed has simply given no answer.
    if isinstance(end, Interrupted) and (instead or job.role not in JUDGES):
        return _after_interruption(loop, job, instead)
    loop = loop.counting(interruptions=0)
    decided = first_answer(lambda rules: rules.after_job(loop, job, outcome, now))
    return decided or _after_work(loop, job, outcome, now)


def _after_work(loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop:
    match outcome:
        case Failed() as failed:
            return rest(loop, failed)
        case Obstructed() as obstacle:
            reason = (RefusedHosts if obstacle.hosts else DoubtfulCheck)(obstacle=obstacle)
            return rest(loop, Waiting(reason=reason, then=Prepare()))
        case Prepared(baseline=Baseline(check=CheckRun(ran_no_tests=True))) if not loop.goes_anyway:
            return wait(loop, DoubtfulCheck())
        case Prepared():
            return next_step(loop)
        case Ticked() as tick:
            return _after_tick(loop, tick, now)
        case Proved(proof=proof):
            return _after_proof(loop, proof)
        case _:
            raise ValueError(f"A {job.kind} job cannot come out as {outcome.kind}.")


def _after_interruption(loop: Loop, job: QueuedJob, halt: Hold | None) -> Loop:
    if halt and isinstance(job, Tick) and loop.budget.limit_hit:
        return next_step(loop)
    if halt:
        return hold(loop, halt, then=job)
    loop = loop.counting(interruptions=loop.streaks.interruptions + 1)
    if loop.streaks.interruptions >= STRIKES:
        detail = (
            f"The job process was killed {STRIKES} times in a row. "
            "Check whether the machine runs out of memory, then resume."
        )
        return rest(loop, Failed(cause="interrupted", detail=detail))
    return next_step(loop) if isinstance(job, Tick) else queue(loop, job)


def _after_tick(loop: Loop, tick: Ticked, now: datetime) -> Loop:
    if isinstance(tick.end, Failed):
        return rest(loop, tick.end)
    if _is_ready_for_proof(loop, tick):
        return queue(loop, Prove())
    steps = tick.steps.runs if tick.steps else ()
    loop = _note_claim(loop, is_false=any(run and not run.passed for run in (tick.check, *steps)))
    if tick.notes.question:
        return ask_operator(loop)
    if (pause := provider_hold(loop, tick.end, now)) and not loop.budget.limit_hit:
        return hold(loop, pause, then=Tick())
    return next_step(loop)


def _is_ready_for_proof(loop: Loop, tick: Ticked) -> bool:
    assert loop.baseline
    if tick.checkpoint.left_out or tick.breaches or loop.can_read_first:
        return False
    if loop.spec.check is None:
        return tick.notes.status == "done" and not isinstance(tick.end, Crashed)
    if tick.check is None or not tick.check.passed:
        return tick.leaves_the_check_to_the_proof
    check_says_it_all = (
        loop.spec.has_own_check
        and loop.baseline.is_red
        and not tick.checkpoint.adds_tests
        # A check that was green already cannot show that a request for changes was met.
        and not loop.traits.is_sent_back
    )
    return tick.notes.status == "done" or (check_says_it_all and tick.notes.status != "blocked")


def _note_claim(loop: Loop, *, is_false: bool) -> Loop:
    was_caught = is_false and loop.notes.status == "done"
    return loop.counting(false_claims=loop.streaks.false_claims + 1 if was_caught else 0)


def _after_proof(loop: Loop, proof: Proof) -> Loop:
    if proof.commit != loop.commit:
        return next_step(loop)
    loop, baseline = _note_claim(loop, is_false=not proof.passed), loop.baseline
    if baseline and baseline.is_remembered and baseline.is_red and proof.on_base == "green":
        # The base no longer fails, so a passing check does not say that the work is done.
        loop = loop.but(baseline=baseline.but(check=None))
        if loop.notes.status != "done" and not (proof.went_red_to_green or loop.traits.is_measured):
            return next_step(loop)
    return through_gates(loop.but(conflicts=())) if proof.passed else next_step(loop)


def _after_handover(loop: Loop, job: HandOver, outcome: Outcome, instead: object) -> Loop:
    if isinstance(outcome, HandedOver):
        loop = loop.rewritten_as(outcome.rewritten).but(delivery=outcome.delivery)
        return _arrive(loop, job.then, instead)
    why = outcome.detail if isinstance(outcome, Failed) else "The process was killed."
    detail = f"The branch could not be saved. The work is kept in the loop's workspace. {why}"
    return loop.but(state=Failed(cause="handover", detail=detail))


def _after_closing(loop: Loop, ending: IdleState, instead: object) -> Loop:
    """The ending was settled before, and stands unless there is a reason and room to go on."""
    if loop.budget.limit_hit and not isinstance(instead, GoBack):
        return loop.but(state=ending, will_pause=False)
    after = _arrive(loop, ending, instead)
    if isinstance(instead, Stopped) and not after.has_ended:
        return loop.but(state=instead, will_pause=False)
    return after


def _arrive(loop: Loop, state: IdleState, instead: object) -> Loop:
    """Come to the rest that was decided on, unless an operator has rewound or resumed meanwhile."""
    if isinstance(instead, GoBack):
        return run(loop, instead)
    if isinstance(state, Paused) and not loop.will_pause:
        return resume_job(loop, state.then)
    if isinstance(state, Exhausted) and state.limit != "plateau" and not loop.budget.limit_hit:
        return next_step(loop)
    return settle(loop, state)
