"""The last gate: what follows from pushing a change, and from what its pull request meets."""

from collections.abc import Iterator
from datetime import datetime

from treadle_core.errors import Refused
from treadle_core.forges.model import ShipTarget
from treadle_core.loop.events import Approve, Event, Reject, Resume, Rewind
from treadle_core.loop.hooks import Notice, Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.operator_actions import with_new_limits
from treadle_core.loop.outcomes import Failed, Outcome
from treadle_core.loop.states import Prove, QueuedJob, RemoteHold, Running, Stopped, Waiting
from treadle_core.loop.transitions import (
    finish,
    hold,
    next_step,
    queue,
    rest,
    resume_job,
    through_gates,
    wait,
)
from .state import (
    AwaitingMerge,
    CannotShip,
    MergedUpstream,
    MergeUpstream,
    NotShipped,
    PollingFailed,
    PullRequestPolled,
    Ship,
    Shipped,
    ShippingState,
    target_of,
)


class ShippingRules(Rules):
    def gate(self, loop: Loop) -> Loop | None:
        """A loop that works for another leaves this to that one."""
        has_news = loop.has_a_change or loop[ShippingState].shipment
        return queue(loop, Ship()) if target_of(loop) and has_news and not loop.parent else None

    def handle(self, loop: Loop, event: Event) -> Loop | None:
        match event, loop.state:
            case PullRequestPolled() as polled, Waiting(reason=AwaitingMerge()):
                return _polled(loop, polled)
            case PollingFailed(detail=why), Waiting(reason=AwaitingMerge()):
                reason = CannotShip(detail=f"Treadle can no longer follow the pull request. {why}")
                return rest(loop, Waiting(reason=reason, then=Ship()))
            case Approve(), Waiting(reason=CannotShip(has_foreign_commits=foreign), then=job):
                return resume_job(loop, MergeUpstream() if foreign else job)
            case Reject(by=by), Waiting(reason=CannotShip()):
                return rest(loop, Stopped(by=by))
            case Resume() as asked, Stopped() if loop.is_proved and _was_only_following(loop):
                return through_gates(with_new_limits(loop, asked))
            case Resume() | Rewind(), _ if loop[ShippingState].is_merged:
                raise Refused(
                    f"The pull request of loop {loop.id} is merged, so nothing more could ship. "
                    "Start a new loop."
                )
            case Rewind(), Running(job=MergeUpstream()) if not loop.is_stopping:
                raise Refused(
                    f"Loop {loop.id} is merging in newer commits, and cannot go back now."
                )
        return None

    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        if isinstance(outcome, Shipped):
            state = loop[ShippingState].but(shipment=outcome.shipment, feedback=())
            return loop.having(state.but(shipped_after=loop.budget.ticks))
        return _on_the_new_base(loop, outcome) if isinstance(outcome, MergedUpstream) else loop

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        match outcome:
            case Shipped():
                return _as_the_pull_request_stands(loop.counting(holds=0))
            case MergedUpstream():
                has_work = loop.conflicts or loop[ShippingState].feedback
                return next_step(loop) if has_work else queue(loop, Prove())
            case NotShipped(retry_at=until, detail=detail) if until:
                return hold(loop, RemoteHold(until=until, detail=detail), then=job)
            case NotShipped(detail=detail, has_foreign_commits=foreign):
                reason = CannotShip(detail=detail, has_foreign_commits=foreign)
                return rest(loop, Waiting(reason=reason, then=job))
            case Failed(detail=detail) if isinstance(job, Ship | MergeUpstream):
                return rest(loop, Waiting(reason=CannotShip(detail=detail), then=job))
        return None

    def rewind(self, loop: Loop, to: Snapshot) -> Loop:
        """CI failed on code that is gone. What people have asked for still holds."""
        state = loop[ShippingState]
        kept = (one for one in state.feedback if one.kind != "ci" or to.tick >= state.shipped_after)
        return loop.having(state.but(feedback=tuple(kept)))

    def notices(self, before: Loop, after: Loop) -> Iterator[Notice]:
        if after[ShippingState].feedback_heard != before[ShippingState].feedback_heard:
            yield "feedback"


def _polled(loop: Loop, event: PullRequestPolled) -> Loop:
    """News of an earlier commit, or news that was heard before, changes nothing."""
    state = loop[ShippingState]
    if state.shipment is None or state.shipment.commit != event.commit:
        return loop
    state = state.but(shipment=state.shipment.but(pull_request=event.pull_request))
    if event.pull_request.state != "open":
        return _as_the_pull_request_stands(loop.having(state))
    if not (new := tuple(item for item in event.feedback if item.id not in state.feedback_heard)):
        return loop.having(state)
    heard = (*state.feedback_heard, *(item.id for item in new))
    for_the_agent = tuple(item for item in new if item.kind != "conflict")
    loop = loop.having(state.but(feedback=for_the_agent, feedback_heard=heard)).counting(idle=0)
    return next_step(loop) if for_the_agent == new else queue(loop, MergeUpstream())


def _on_the_new_base(loop: Loop, merged: MergedUpstream) -> Loop:
    """From here on the change is measured against it, and must pass its gates again."""
    assert loop.baseline
    return loop.but(
        baseline=loop.baseline.but(start=merged.base),
        checkpoint=merged.checkpoint,
        conflicts=merged.conflicts,
        refreshed_after=loop.budget.ticks,
        lineage=(),
        check=None,
        proof=None,
        approved=None,
    )


def _was_only_following(loop: Loop) -> bool:
    request = (state := loop[ShippingState]).pull_request
    return request is not None and request.state == "open" and not state.feedback


def _as_the_pull_request_stands(loop: Loop) -> Loop:
    request = loop[ShippingState].pull_request
    if request is None or request.state == "merged":
        return finish(loop)
    if request.state == "open":
        return wait(loop, AwaitingMerge())
    return rest(loop, Stopped(by=ShipTarget.forge))
