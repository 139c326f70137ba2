"""The one function through which a loop changes."""

from datetime import datetime
from typing import Literal, assert_never

from treadle_core.loop import controls, events, family, gates, mailbox, moves, shipping
from treadle_core.loop.after_job import after_job
from treadle_core.loop.model import Loop
from treadle_core.loop.race import rules as racing
from treadle_core.loop.states import Errand, Hold, Queued, Racing, Running, Waiting
from treadle_core.refusal import Refused

Notice = Literal["rest", "false_claim", "reminder", "advice", "revise", "feedback"]

# All else that happens to an attempt shows in its row, and needs no post.
_ASKED_OF_PEOPLE = ("question", "approval", "review", "stalled")


def advance(loop: Loop, event: events.Event, now: datetime) -> Loop:
    """The loop after `event`.

    A report that comes late or twice changes nothing. An operator's request that does not apply
    raises `Refused`.
    """
    if isinstance(event, events.Control):
        after = _obey(loop, event, now)
    else:
        after = _take_in(loop, event, now)
    has_moved = (after.phase, after.turn) != (loop.phase, loop.turn)
    return after.but(since=now) if has_moved else after


def notices(before: Loop, after: Loop) -> list[Notice]:
    """What the loop's conversation should hear about a change. A streak is told once."""
    told: list[Notice] = []
    if after.lane:
        is_asking = after.is_over_a_limit or (
            isinstance(after.state, Waiting) and after.reason in _ASKED_OF_PEOPLE
        )
        return ["rest"] if is_asking and after.state != before.state else []
    if after.is_quiet:
        return told
    if (before.streaks.false_claims, after.streaks.false_claims) == (0, 1):
        told.append("false_claim")
    if after.advice and after.advice.text and after.advice != before.advice:
        told.append("advice")
    if not after.only_inspects and _was_sent_back(after) and not _was_sent_back(before):
        told.append("revise")
    if after.feedback_heard != before.feedback_heard:
        told.append("feedback")
    is_old_news = after.wakes_at is not None and after.streaks.holds > 1
    if (
        after.is_at_rest
        and not isinstance(after.state, Racing)
        and after.state != before.state
        and not is_old_news
    ):
        told.append("rest")
    if after.reminded_of != before.reminded_of:
        told.append("reminder")
    return told


def _was_sent_back(loop: Loop) -> bool:
    review = loop.round
    return bool(
        review
        and review.decision == "revise"
        and review.number < gates.LAST_ROUND
        and not review.overruled
    )


def _obey(loop: Loop, event: events.Control, now: datetime) -> Loop:
    if event.seen not in (None, loop.turn):
        raise Refused(f"Loop {loop.id} has moved on since that button was drawn. See its card.")
    match event:
        case events.Stop():
            return controls.stop(loop, event)
        case events.Pause():
            return controls.pause(loop)
        case events.Resume():
            return controls.resume(loop, event)
        case events.Approve():
            return controls.approve(loop.but(decisions=loop.decisions + 1), event)
        case events.Reject():
            return controls.reject(loop.but(decisions=loop.decisions + 1), event)
        case events.Rewind():
            return controls.rewind(loop, event)
        case events.Say():
            return mailbox.say(loop, event, now)
        case _:
            assert_never(event)


def _take_in(loop: Loop, event: events.Report | events.Edited, now: datetime) -> Loop:
    state = loop.state
    match event:
        case events.Admitted():
            return moves.run(loop, state.job) if isinstance(state, Queued) else loop
        case events.Held():
            return _held(loop, event.hold)
        case events.Released():
            if isinstance(state, Waiting) and (loop.wakes_at or loop.reason == "halted"):
                return gates.go_on(loop, state.then)
            return loop
        case events.Reconfigured():
            project = loop.spec.project and loop.spec.project.but(copied=event.copied)
            return loop.but(spec=loop.spec.but(setup=event.setup, project=project))
        case events.Reminded():
            return loop.but(reminded_of=loop.since) if loop.reminds_at else loop
        case events.Progressed() | events.Finished():
            if not isinstance(state, Running) or event.job != loop.jobs:
                return loop
            if isinstance(event, events.Progressed):
                return loop.but(state=state.but(progress=event.progress))
            return after_job(loop, state, event, now)
        case events.Charged():
            return loop.but(budget=loop.budget.but(spent=loop.budget.spent + event.usd))
        case events.Followed():
            return shipping.followed(loop, event)
        case events.LostTrack():
            return shipping.lost_track(loop, event)
        case (
            events.Reported()
            | events.Funded()
            | events.Reentered()
            | events.Tied()
            | events.RoundEnded()
        ):
            return racing.take_in(loop, event)
        case events.Edited():
            return mailbox.edit(loop, event)
        case events.ChildStarted():
            return family.child_started(loop, event)
        case events.ChildEnded():
            return family.child_ended(loop, event)
        case _:
            assert_never(event)


def _held(loop: Loop, hold: Hold) -> Loop:
    match loop.state:
        case Queued(job=job):
            return moves.hold(loop, hold, then=job)
        case Running(job=job, cut_for=None) as running if not isinstance(job, Errand):
            return loop.but(state=running.but(cut_for=hold))
        case _:
            return loop
