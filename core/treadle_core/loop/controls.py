"""What follows when an operator steps in."""

from treadle_core.loop.events import Approve, Reject, Resume, Say, Stop
from treadle_core.loop.model import Approved, Loop, Rejected, Streaks
from treadle_core.loop.moves import carry_on, finish, rest, settle
from treadle_core.loop.notes import Message
from treadle_core.loop.states import (
    Approval,
    HandOver,
    NoTestsRan,
    Reason,
    Running,
    Stalled,
    Stopped,
    Waiting,
)
from treadle_core.refusal import Refused
from treadle_core.units import count, usd


def stop(loop: Loop, event: Stop) -> Loop:
    stopped = Stopped(by=event.by)
    match loop.state:
        case Running(cut_for=Stopped()) | Running(job=HandOver(then=Stopped())):
            return loop
        case Running(job=HandOver()) as running:
            return loop.but(state=running.but(job=HandOver(then=stopped)))
        case Running() as running:
            return loop.but(state=running.but(cut_for=stopped))
        case _ if loop.has_ended:
            raise Refused(f"Loop {loop.id} has already ended as {loop.state.kind}.")
        case _:
            return rest(loop, stopped)


def approve(loop: Loop, event: Approve) -> Loop:
    match _awaited(loop, event):
        case Approval():
            assert loop.proof
            return finish(loop.but(approved=Approved(commit=loop.proof.commit, by=event.by)))
        case NoTestsRan() | Stalled():
            return carry_on(loop.counting(idle=0))
        case _:
            raise _nothing_to_decide(loop)


def reject(loop: Loop, event: Reject) -> Loop:
    match _awaited(loop, event):
        case Approval():
            assert loop.proof
            assert loop.proof.protected
            change = loop.proof.protected
            rejected = Rejected(paths=change.paths, why=event.why)
            loop = loop.but(checkpoint=change.undone, rejected=rejected, proof=None, check=None)
            return carry_on(loop.counting(idle=0))
        case NoTestsRan() | Stalled():
            return rest(loop, Stopped(by=event.by))
        case _:
            raise _nothing_to_decide(loop)


def say(loop: Loop, event: Say) -> Loop:
    if loop.has_ended:
        raise Refused(
            f"Loop {loop.id} has ended as {loop.state.kind}. Use `resume {loop.id}` first."
        )
    loop = loop.but(messages=(*loop.messages, Message(sender=event.by, text=event.text)))
    return settle(loop, loop.state) if isinstance(loop.state, Waiting) else loop


def resume(loop: Loop, event: Resume) -> Loop:
    """Set new limits, and go on if the loop has ended, has stalled, or waits for a set time."""
    budget = loop.budget.but(
        max_ticks=event.max_ticks or loop.budget.max_ticks,
        max_cost=event.max_cost or loop.budget.max_cost,
    )
    is_stalled = isinstance(loop.state, Waiting) and isinstance(loop.state.reason, Stalled)
    goes_on = loop.has_ended or is_stalled or loop.wakes_at is not None
    if not goes_on and budget == loop.budget:
        raise Refused(f"Loop {loop.id} is {loop.state.kind}, so there is nothing to resume.")
    if budget.limit_hit == "ticks":
        raise Refused(
            f"Loop {loop.id} has used {count(budget.ticks, 'tick')}. "
            f"Give it a higher total: `resume {loop.id} --max-ticks {budget.ticks + 5}`."
        )
    if budget.limit_hit == "cost":
        enough = int(budget.spent + budget.expected) + 2
        raise Refused(
            f"Loop {loop.id} has spent {usd(budget.spent)}, and another tick would not fit. "
            f"Give it a higher total: `resume {loop.id} --max-cost {enough}`."
        )
    loop = loop.but(budget=budget)
    return carry_on(loop.but(streaks=Streaks())) if goes_on else loop


def _awaited(loop: Loop, event: Approve | Reject) -> Reason | None:
    if not isinstance(loop.state, Waiting):
        return None
    if event.seen not in (None, loop.jobs):
        raise Refused(f"Loop {loop.id} has moved on since that was posted. Use its latest post.")
    return loop.state.reason


def _nothing_to_decide(loop: Loop) -> Refused:
    return Refused(f"Loop {loop.id} is {loop.state.kind}, and has nothing to approve or reject.")
