"""What follows when an operator steps in."""

from treadle_core.errors import Refused
from treadle_core.units import count, usd
from .budget import Budget
from .events import Approve, Reject, Resume, Rewind, Stop
from .model import Loop
from .outcomes import Failed
from .records import Streaks
from .states import (
    ClosingJob,
    Delegated,
    DoubtfulCheck,
    GoBack,
    HandOver,
    Hold,
    Paused,
    Question,
    Queued,
    QueuedJob,
    RefusedHosts,
    ResourceHold,
    Running,
    Stalled,
    Stopped,
    Waiting,
)
from .transitions import end_early, next_step, queue, rest, resume_job, run, through_gates


def stop(loop: Loop, event: Stop) -> Loop:
    stopped = Stopped(by=event.by)
    match loop.state:
        case _ if loop.is_stopping:
            return loop
        case Running(job=HandOver(then=then)) as running:
            ending = then if isinstance(then, Stopped) else stopped
            return loop.but(state=running.but(job=HandOver(then=ending), cut_for=None))
        case Running() as running:
            return loop.but(state=running.but(cut_for=stopped))
        case _ if loop.has_ended:
            raise _has_ended(loop)
        case _:
            return end_early(loop, stopped)


def pause(loop: Loop) -> Loop:
    match loop.state:
        case Paused():
            return loop
        case Queued(job=job) | Waiting(reason=Hold(), then=job):
            return queue(loop.but(will_pause=True), job)
        case _ if loop.has_ended:
            raise _has_ended(loop)
        case _:
            return loop.but(will_pause=True)


def resume(loop: Loop, event: Resume) -> Loop:
    """Set new limits, and go on unless the loop is under way or waits for a decision."""
    goes_on, job, after = can_be_resumed(loop), loop.next_job, with_new_limits(loop, event)
    if loop.is_proved and isinstance(loop.state, Failed) and loop.state.cause == "handover":
        return through_gates(after)
    after = after.but(will_pause=False)
    if loop.has_ended and loop.delivery and loop.delivery.form == "branch":
        after = after.but(delivery=loop.delivery.but(may_be_gone=True))
    if goes_on and isinstance(job, QueuedJob) and not job.needs_a_tick:
        return resume_job(after, job)
    if (goes_on or after.budget != loop.budget) and not isinstance(loop.state, Delegated):
        _require_room(loop, after.budget)
    if loop.waits_for(DoubtfulCheck):
        after = after.but(baseline=None, checkpoint=None, check=None, trend=(), check_history=())
    return next_step(after.but(streaks=Streaks())) if goes_on else after


def with_new_limits(loop: Loop, event: Resume) -> Loop:
    budget = event.applied_to(loop.budget)
    if not (can_be_resumed(loop) or budget != loop.budget or loop.will_pause):
        raise Refused(f"Loop {loop.id} is {loop.phase}, so there is nothing to resume.")
    if isinstance(loop.state, Running | Delegated) and budget.max_cost < loop.budget.max_cost:
        raise Refused(
            f"A running tick keeps its limit. Use `stop {loop.id}`, then resume with less."
        )
    if budget.max_ticks < budget.ticks:
        _require_room(loop, budget)
    return loop.but(budget=budget)


def can_be_resumed(loop: Loop) -> bool:
    if isinstance(loop.state, Waiting):
        return loop.state.reason.can_be_resumed
    return loop.has_ended or loop.phase == "paused" or loop.waits_for(Stalled, ResourceHold)


def approve(loop: Loop, event: Approve) -> Loop:
    match loop.state:
        case Waiting(reason=RefusedHosts(obstacle=obstacle)):
            if event.host not in (None, *obstacle.hosts):
                raise Refused(f"Loop {loop.id} waits only for {', '.join(obstacle.hosts)}.")
            return next_step(loop)
        case Waiting(reason=DoubtfulCheck()):
            return next_step(loop.but(goes_anyway=True))
        case Waiting(reason=Stalled()):
            return next_step(loop.counting(idle=0))
        case _:
            raise _nothing_to_decide(loop)


def reject(loop: Loop, event: Reject) -> Loop:
    match loop.state:
        case Waiting(reason=RefusedHosts()):
            return next_step(loop)
        case Waiting(reason=DoubtfulCheck() | Stalled()):
            return rest(loop, Stopped(by=event.by))
        case _:
            raise _nothing_to_decide(loop)


def rewind(loop: Loop, event: Rewind) -> Loop:
    """A loop that was under way goes on from there. Any other pauses, to be steered first."""
    job = GoBack(to=event.to)
    match loop.state:
        case Running(cut_for=Stopped()) | Running(job=HandOver(then=Stopped())):
            raise Refused(f"Loop {loop.id} is stopping. Rewind it once it has.")
        case Running() as running:
            pauses = loop.will_pause or isinstance(running.job, ClosingJob)
            return loop.but(state=running.but(cut_for=job), will_pause=pauses)
        case _:
            is_idle = loop.has_ended or loop.needs_a_person
            return run(loop.but(will_pause=loop.will_pause or is_idle), job)


def _require_room(loop: Loop, budget: Budget) -> None:
    if budget.limit_hit == "ticks":
        raise Refused(
            f"Loop {loop.id} has used {count(budget.ticks, 'tick')}. "
            f"Give it a higher total: `resume {loop.id} --max-ticks {budget.ticks + 5}`."
        )
    if budget.limit_hit == "cost":
        enough = int(budget.spent + budget.lent + budget.expected) + 2
        raise Refused(
            f"Loop {loop.id} has spent {usd(budget.spent)}, and another tick would not fit. "
            f"Give it a higher total: `resume {loop.id} --max-cost {enough}`."
        )


def _has_ended(loop: Loop) -> Refused:
    return Refused(f"Loop {loop.id} has already ended as {loop.state.kind}.")


def _nothing_to_decide(loop: Loop) -> Refused:
    if loop.waits_for(Question):
        return Refused(f"Loop {loop.id} has asked a question. Answer it with `say {loop.id} …`.")
    return Refused(f"Loop {loop.id} is {loop.phase}, and has nothing to approve or reject.")
