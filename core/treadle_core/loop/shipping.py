"""What follows from pushing a change, and from what happens to its pull request."""

from treadle_core.loop.events import Followed, LostTrack
from treadle_core.loop.model import Loop
from treadle_core.loop.moves import carry_on, finish, hold, queue, rest, wait
from treadle_core.loop.outcomes import Failed, NotShipped, Outcome, Refreshed, Shipped
from treadle_core.loop.states import (
    CannotShip,
    Hold,
    OnGitHub,
    Prove,
    Refresh,
    Ship,
    Stopped,
    Waiting,
)


def after_shipping(loop: Loop, job: Ship | Refresh, outcome: Outcome) -> Loop:
    match outcome:
        case Shipped():
            return _as_the_pull_request_stands(loop.counting(holds=0))
        case Refreshed():
            return carry_on(loop) if loop.conflicts or loop.feedback else queue(loop, Prove())
        case NotShipped(retry_at=until, detail=detail) if until:
            return hold(loop, Hold(kind="remote", until=until, detail=detail), then=job)
        case NotShipped(detail=detail, has_foreign_commits=foreign):
            reason = CannotShip(detail=detail, has_foreign_commits=foreign)
            return rest(loop, Waiting(reason=reason, then=job))
        case Failed(detail=detail):
            return rest(loop, Waiting(reason=CannotShip(detail=detail), then=job))
        case _:
            raise ValueError(f"A {job.kind} job cannot come out as {outcome.kind}.")


def followed(loop: Loop, event: Followed) -> Loop:
    """News of an earlier commit, or news that was heard before, changes nothing."""
    if loop.reason != "pull_request" or not loop.shipment or loop.shipment.commit != event.commit:
        return loop
    loop = loop.but(shipment=loop.shipment.but(pull_request=event.pull_request))
    new = tuple(item for item in event.feedback if item.id not in loop.feedback_heard)
    if event.pull_request.state != "open":
        return _as_the_pull_request_stands(loop)
    if not new:
        return loop
    heard = (*loop.feedback_heard, *(item.id for item in new))
    for_the_agent = tuple(item for item in new if item.kind != "conflict")
    loop = loop.but(feedback=for_the_agent, feedback_heard=heard).counting(idle=0)
    return carry_on(loop) if for_the_agent == new else queue(loop, Refresh())


def lost_track(loop: Loop, event: LostTrack) -> Loop:
    if loop.reason != "pull_request":
        return loop
    reason = CannotShip(detail=f"Treadle can no longer follow the pull request. {event.detail}")
    return rest(loop, Waiting(reason=reason, then=Ship()))


def _as_the_pull_request_stands(loop: Loop) -> Loop:
    assert loop.shipment
    request = loop.shipment.pull_request
    if request is None or request.state == "merged":
        return finish(loop)
    return wait(loop, OnGitHub()) if request.state == "open" else rest(loop, Stopped(by="GitHub"))
