"""What follows when a job ends."""

from datetime import datetime, timedelta
from typing import assert_never

from treadle_core.loop.events import Finished
from treadle_core.loop.evidence import Baseline, CheckRun, Proof
from treadle_core.loop.keeping import keep
from treadle_core.loop.model import Loop
from treadle_core.loop.moves import STRIKES, carry_on, finish, hold, queue, rest, run, settle, wait
from treadle_core.loop.outcomes import (
    AgentEnd,
    Crashed,
    Failed,
    HandedOver,
    Interrupted,
    Outage,
    Outcome,
    Prepared,
    Proved,
    RateLimited,
    Ticked,
    WentBack,
)
from treadle_core.loop.states import (
    Approval,
    GoBack,
    HandOver,
    Hold,
    NoTestsRan,
    Prove,
    Question,
    Running,
    Stopped,
    Tick,
    Work,
)

FIRST_BACKOFF = timedelta(seconds=15)
LONGEST_BACKOFF = timedelta(minutes=15)


def after_job(loop: Loop, running: Running, finished: Finished, now: datetime) -> Loop:
    outcome, job = finished.outcome, running.job
    if isinstance(job, HandOver):
        return _after_handover(loop, job, outcome, running.cut_for)
    loop = keep(loop, running, finished)
    if isinstance(running.cut_for, Stopped):
        return rest(loop, running.cut_for.but(processes_ended=finished.processes_ended))
    if isinstance(running.cut_for, GoBack):
        return run(loop, running.cut_for)
    if isinstance(job, GoBack):
        return rest(loop, outcome) if isinstance(outcome, Failed) else carry_on(loop)
    if isinstance(outcome.end if isinstance(outcome, Ticked) else outcome, Interrupted):
        return _after_interruption(loop, job, running.cut_for)
    loop = loop.counting(interruptions=0)
    match outcome:
        case Prepared(baseline=Baseline(check=CheckRun(ran_no_tests=True))):
            return wait(loop, NoTestsRan())
        case Prepared():
            return carry_on(loop)
        case Ticked():
            return _after_tick(loop, outcome, now)
        case Proved(proof=proof):
            return _after_proof(loop, proof)
        case Failed():
            return rest(loop, outcome)
        case HandedOver() | WentBack() | Interrupted():
            raise ValueError(f"A {job.kind} job cannot come out as {outcome.kind} here.")
        case _:
            assert_never(outcome)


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
    if _is_ready_for_proof(loop, tick):
        return queue(loop, Prove())
    loop = _note_claim(loop, is_false=tick.check is not None and not tick.check.passed)
    if tick.notes.question:
        return wait(loop, Question(text=tick.notes.question, choices=tick.notes.choices))
    if (setback := _setback(loop, tick.end, now)) and not loop.budget.limit_hit:
        return hold(loop, setback, then=Tick())
    return carry_on(loop)


def _is_ready_for_proof(loop: Loop, tick: Ticked) -> bool:
    assert loop.baseline
    if tick.checkpoint.left_out or loop.unread:
        return False
    if loop.spec.check is None:
        return tick.notes.status == "done" and not isinstance(tick.end, Crashed)
    if tick.check is None or not tick.check.passed:
        return False
    check_says_it_all = (
        loop.spec.has_own_check and loop.baseline.is_red and not tick.checkpoint.adds_tests
    )
    return tick.notes.status == "done" or (check_says_it_all and tick.notes.status != "blocked")


def _setback(loop: Loop, end: AgentEnd, now: datetime) -> Hold | None:
    if isinstance(end, RateLimited):
        return Hold(kind="rate_limit", until=end.until)
    if isinstance(end, Outage):
        backoff = min(FIRST_BACKOFF * 2 ** min(loop.streaks.holds, 10), LONGEST_BACKOFF)
        return Hold(kind="outage", until=now + backoff, detail=end.detail)
    return None


def _note_claim(loop: Loop, *, is_false: bool) -> Loop:
    was_caught = is_false and loop.notes.status == "done"
    return loop.counting(false_claims=loop.streaks.false_claims + 1 if was_caught else 0)


def _after_proof(loop: Loop, proof: Proof) -> Loop:
    assert loop.checkpoint
    if proof.commit != loop.checkpoint.commit:
        return carry_on(loop.but(proof=None))
    loop = _note_claim(loop, is_false=not proof.passed)
    if not proof.passed:
        return carry_on(loop)
    if proof.protected and proof.protected.needs_approval:
        return wait(loop, Approval())
    return finish(loop)


def _after_handover(loop: Loop, job: HandOver, outcome: Outcome, instead: object) -> Loop:
    if isinstance(outcome, HandedOver):
        loop = loop.but(delivery=outcome.delivery)
        return run(loop, instead) if isinstance(instead, GoBack) else settle(loop, job.then)
    why = outcome.detail if isinstance(outcome, Failed) else "The process was killed."
    detail = f"The work could not be handed over, and is kept in the loop's workspace. {why}"
    return loop.but(state=Failed(cause="internal", detail=detail))
