"""The one function through which a loop changes."""

from datetime import datetime
from typing import Literal, assert_never

from treadle_core.loop import controls, moves
from treadle_core.loop.after_job import after_job
from treadle_core.loop.events import (
    Admitted,
    Approve,
    Event,
    Finished,
    Held,
    Progressed,
    Reject,
    Released,
    Resume,
    Say,
    Stop,
)
from treadle_core.loop.model import Loop
from treadle_core.loop.states import HandOver, Hold, Queued, Running, Waiting

Notice = Literal["rest", "false_claim"]


def advance(loop: Loop, event: Event, now: datetime) -> Loop:
    """The loop after `event`.

    A report that comes late or twice changes nothing. An operator's request that does not apply
    raises `Refused`.
    """
    after = _decide(loop, event, now)
    has_moved = (after.state.kind, after.jobs) != (loop.state.kind, loop.jobs)
    return after.but(since=now) if has_moved else after


def notices(before: Loop, after: Loop) -> list[Notice]:
    """What the loop's conversation should hear about a change. A streak is told once."""
    told: list[Notice] = []
    if (before.streaks.false_claims, after.streaks.false_claims) == (0, 1):
        told.append("false_claim")
    is_at_rest = after.has_ended or isinstance(after.state, Waiting)
    is_old_news = after.hold and after.hold.kind != "halted" and after.streaks.holds > 1
    if is_at_rest and after.state != before.state and not is_old_news:
        told.append("rest")
    return told


def _decide(loop: Loop, event: Event, now: datetime) -> Loop:
    state = loop.state
    match event:
        case Admitted():
            return moves.run(loop, state.job) if isinstance(state, Queued) else loop
        case Held():
            return _held(loop, event.hold)
        case Released():
            if isinstance(state, Waiting) and loop.hold:
                return moves.queue(loop, state.then)
            return loop
        case Progressed() | Finished():
            if not isinstance(state, Running) or event.job != loop.jobs:
                return loop
            if isinstance(event, Progressed):
                return loop.but(state=state.but(progress=event.progress))
            return after_job(loop, state, event, now)
        case Stop():
            return controls.stop(loop, event)
        case Approve():
            return controls.approve(loop, event)
        case Reject():
            return controls.reject(loop, event)
        case Say():
            return controls.say(loop, event)
        case Resume():
            return controls.resume(loop, event)
        case _:
            assert_never(event)


def _held(loop: Loop, hold: Hold) -> Loop:
    match loop.state:
        case Queued(job=job):
            return moves.hold(loop, hold, then=job)
        case Running(job=job, cut_for=None) as running if not isinstance(job, HandOver):
            return loop.but(state=running.but(cut_for=hold))
        case _:
            return loop
