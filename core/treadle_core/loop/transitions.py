"""The few moves that all decisions end in: run a job, go through the gates, wait, or end."""

from datetime import datetime, timedelta

from treadle_core.units import size_as_typed
from .hooks import first_answer
from .model import Loop
from .outcomes import AgentEnd, Failed, Outage, OverLimit, RateLimited
from .stall import is_stalled
from .states import (
    Done,
    Evidence,
    Exhausted,
    GateJob,
    HandOver,
    Hold,
    IdleState,
    Job,
    OutageHold,
    Paused,
    Prepare,
    ProofJob,
    Prove,
    Question,
    Queued,
    QueuedJob,
    RateLimitHold,
    Reason,
    ResourceHold,
    Running,
    Stalled,
    Stopped,
    Tick,
    Waiting,
)

FIRST_BACKOFF = timedelta(seconds=15)
LONGEST_BACKOFF = timedelta(minutes=15)
STRIKES = 3


def next_step(loop: Loop) -> Loop:
    """Queue another tick, if one is worth its cost."""
    if instead := first_answer(lambda rules: rules.before_start(loop)):
        return instead
    if loop.baseline is None:
        return queue(loop, Prepare())
    if loop.streaks.crashes >= STRIKES and loop.last_tick:
        detail = f"The agent failed {STRIKES} ticks in a row."
        return rest(loop, Failed(cause="agent", detail=detail, output=loop.last_tick.output))
    if instead := first_answer(lambda rules: rules.next_step(loop)):
        return instead
    if limit := loop.budget.limit_hit:
        return rest(loop, Exhausted(limit=limit))
    if instead := first_answer(lambda rules: rules.before_tick(loop)):
        return instead
    return wait(loop, Stalled()) if is_stalled(loop) else queue(loop, Tick())


def through_gates(loop: Loop) -> Loop:
    """Go to the first gate that the proved commit has not passed, in the order of the features."""
    if vetoed := first_answer(lambda rules: rules.veto(loop)):
        return vetoed
    if not (loop.proof and loop.proof.passed and loop.proof.on_base):
        return queue(loop, Prove())
    # With no room to read a message, it may still end. But the message may be not to ship.
    if loop.can_read_first or (loop.unread and loop.traits.is_published):
        return next_step(loop)
    return first_answer(lambda rules: rules.gate(loop)) or finish(loop)


def finish(loop: Loop) -> Loop:
    """End as done. The caller has seen the commit through all of its gates."""
    return rest(loop, Done(evidence=evidence_of(loop)))


def evidence_of(loop: Loop) -> Evidence:
    proof = loop.proof
    if proof and loop.went_red_to_green and (loop.traits.is_accepted or not proof.concerns):
        return "verified"
    if loop.traits.is_measured:
        return "measured"
    if loop.spec.check is None:
        return "agents_word"
    if proof and proof.on_base == "rewritten":
        return "rewritten"
    return "flaky" if proof and proof.on_base in ("red", "flaky") else "still_passes"


def resume_job(loop: Loop, job: QueuedJob) -> Loop:
    """Take up a job that had to wait. Things may have changed, so it is decided again."""
    if isinstance(job, GateJob):
        return through_gates(loop)
    return next_step(loop) if job.needs_a_tick else queue(loop, job)


def queue(loop: Loop, job: QueuedJob) -> Loop:
    if loop.will_pause and not isinstance(job, ProofJob):
        return rest(loop, Paused(then=job))
    return loop.but(state=Queued(job=job))


def end_early(loop: Loop, stopped: Stopped) -> Loop:
    return first_answer(lambda rules: rules.before_stop(loop, stopped)) or rest(loop, stopped)


def settle(loop: Loop, state: IdleState) -> Loop:
    """Wait or end now, unless a message or a feature changes the picture."""
    reason = state.reason if isinstance(state, Waiting) else None
    heard = reason.after_message if isinstance(reason, Question) else 0
    is_news = any(message.number > heard for message in loop.unread)
    is_answered = is_news and reason and reason.ends_with_a_message
    if is_answered or (loop.can_read_first and isinstance(state, Done)):
        return next_step(loop.counting(idle=0))
    instead = first_answer(lambda rules: rules.before_rest(loop, state))
    return instead or loop.but(state=state, will_pause=loop.will_pause and reason is not None)


def run(loop: Loop, job: Job) -> Loop:
    return loop.but(state=Running(job=job), jobs=loop.jobs + 1)


def rest(loop: Loop, state: IdleState) -> Loop:
    """Wait or end, once the work so far has been handed over."""
    delivered = loop.delivery.commit if loop.delivery and not loop.delivery.may_be_gone else None
    if loop.checkpoint and loop.commit != delivered and loop.leaves_work:
        return run(loop, HandOver(then=state))
    return settle(loop, state)


def wait(loop: Loop, reason: Reason) -> Loop:
    return rest(loop, Waiting(reason=reason))


def hold(loop: Loop, reason: Hold, then: QueuedJob) -> Loop:
    in_a_row = loop.streaks.holds + 1 if loop.last_hold == reason.kind else 1
    loop = loop.but(last_hold=reason.kind).counting(holds=in_a_row)
    return rest(loop, Waiting(reason=reason, then=then))


def provider_hold(loop: Loop, end: AgentEnd, now: datetime) -> Hold | None:
    """The wait that an agent's run calls for, if it was the provider that failed."""
    if isinstance(end, RateLimited):
        return RateLimitHold(until=end.until)
    if isinstance(end, Outage):
        return OutageHold(until=now + backoff(loop), detail=end.detail)
    return None


def full_disk(now: datetime) -> Hold:
    """It is lifted as soon as there is room."""
    return ResourceHold(kind="disk", until=now + LONGEST_BACKOFF, detail="the last of the disk")


def over_limit(passed: OverLimit) -> Hold:
    if passed.is_the_machines:
        return ResourceHold(kind="disk", detail="the last of the disk")
    show = "{:,}".format if passed.limit == "processes" else size_as_typed
    used = f"{show(passed.used)} {'' if passed.limit == 'processes' else 'of '}{passed.limit}"
    return ResourceHold(
        kind=passed.limit, detail=f"{used}, and limits.{passed.limit} is {show(passed.allowed)}"
    )


def backoff(loop: Loop) -> timedelta:
    return min(FIRST_BACKOFF * 2 ** min(loop.streaks.holds, 10), LONGEST_BACKOFF)


def ask_operator(loop: Loop) -> Loop:
    """Put the question that the agent's notes hold."""
    assert loop.notes.question
    return ask(loop, loop.notes.question, loop.notes.choices)


def ask(loop: Loop, text: str, choices: tuple[str, ...] = ()) -> Loop:
    return wait(loop, Question(text=text, choices=choices, after_message=loop.messages_ever))
