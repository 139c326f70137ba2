"""The last gate: what follows from pushing a change, and from what its pull request meets."""

from collections.abc import Iterator
from datetime import datetime

from treadle_core.errors import Refused
from treadle_core.forges.model import Shipment, ShipTarget
from treadle_core.loop.events import Approve, Event, Reject, Resume, Rewind
from treadle_core.loop.hooks import Notice, Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.operator_actions import with_new_limits
from treadle_core.loop.outcomes import Failed, Outcome
from treadle_core.loop.states import Done, Prove, QueuedJob, RemoteHold, Running, Stopped, Waiting
from treadle_core.loop.transitions import (
    end_early,
    evidence_of,
    finish,
    hold,
    next_step,
    queue,
    rest,
    resume_job,
    through_gates,
    wait,
)
from treadle_core.text import head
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
    ShippingSpec,
    ShippingState,
    ShipRequested,
    Unresolved,
    target_of,
)

_SUMMARIES_KEPT = 10


class ShippingRules(Rules):
    def gate(self, loop: Loop) -> Loop | None:
        """A loop that works for another leaves this to that one."""
        state = loop[ShippingState]
        if loop.parent or not (target_of(loop) and (loop.has_a_change or state.shipment)):
            return None
        sent = (*(one for one in state.on_the_remote if one != loop.commit), loop.commit)
        return queue(loop.having(state.but(on_the_remote=sent)), Ship())

    def before_start(self, loop: Loop) -> Loop | None:
        """No further tick is paid for once the pull request has ended."""
        state = loop[ShippingState]
        if not (state.shipment and state.ended_meanwhile):
            return None
        shipment = state.shipment.but(pull_request=state.ended_meanwhile)
        state = state.but(shipment=_with_any_unrecorded_push(state, shipment), ended_meanwhile=None)
        return end_early(loop.having(state), Stopped(by=ShipTarget.forge))

    def handle(self, loop: Loop, event: Event) -> Loop | None:
        match event, loop.state:
            case PullRequestPolled() as polled, _ if loop.is_at_rest:
                return _polled(loop, polled)
            case PullRequestPolled() as polled, _ if not polled.pull_request.has_asked_the_queue:
                return _polled_at_work(loop, polled)
            case PollingFailed(detail=why), Waiting(reason=AwaitingMerge()):
                return rest(loop, Waiting(reason=CannotShip(detail=why), then=Ship()))
            case ShipRequested(target=target), _:
                return _to_be_shipped(loop, target)
            case Approve(), Waiting(reason=CannotShip(has_foreign_commits=foreign), then=job):
                return resume_job(loop, _taking_in(loop) if foreign else job)
            case Approve(), Waiting(reason=Unresolved()):
                return _following_on(loop)
            case Reject(by=by), Waiting(reason=CannotShip() | Unresolved()):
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
        state = loop[ShippingState]
        match outcome:
            case Shipped(shipment=shipment):
                return _with_the_shipment(loop, shipment)
            case NotShipped(has_pushed=True):
                return loop.having(state.but(only_pushed=loop.commit))
            case NotShipped(may_have_pushed=False):
                others = tuple(one for one in state.on_the_remote if one != loop.commit)
                return loop.having(state.but(on_the_remote=others))
            case MergedUpstream():
                return _on_the_new_base(loop, outcome)
        return loop

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        match outcome:
            case Shipped():
                return _as_the_pull_request_stands(loop.counting(holds=0))
            case MergedUpstream():
                is_dealt_with = isinstance(job, MergeUpstream) and job.follows_a_push
                has_work = loop.conflicts or (loop[ShippingState].feedback and not is_dealt_with)
                return next_step(loop) if has_work else queue(loop, Prove())
            case NotShipped(has_foreign_commits=True) if _is_onto(loop):
                return queue(loop, _taking_in(loop))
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
        state = state if to.tick else state.but(first_title=None, first_summary="")
        state = state if to.tick >= state.shipped_after else state.but(later_summaries=())
        return loop.having(state.but(feedback=tuple(kept)))

    def notices(self, before: Loop, after: Loop) -> Iterator[Notice]:
        if after[ShippingState].feedback_heard != before[ShippingState].feedback_heard:
            yield "feedback"
        is_news = after[ShippingState].is_merged and not before[ShippingState].is_merged
        if is_news and after.has_ended and after.state == before.state:
            yield "rest"


def _to_be_shipped(loop: Loop, target: ShipTarget) -> Loop:
    is_done = isinstance(loop.state, Done)
    if target_of(loop):
        request = loop[ShippingState].pull_request
        news = f"was shipped as {request.url}" if request else "was already told to ship"
        raise Refused(f"Loop {loop.id} {news}.")
    if loop.parent or not loop.leaves_work or (is_done and not loop.has_a_change):
        raise Refused(f"Loop {loop.id} has no change of its own to ship.")
    if loop.has_ended and not (is_done or loop.is_proved):
        raise Refused(f"Loop {loop.id} has not passed its proof. `resume` it, and then ship it.")
    if loop.is_winding_down:
        raise Refused(f"Loop {loop.id} is saving its work. Try again in a moment.")
    spec = loop.spec.having(loop.spec[ShippingSpec].but(target=target))
    return through_gates(loop.but(spec=spec)) if loop.has_ended else loop.but(spec=spec)


def _with_the_shipment(loop: Loop, shipment: Shipment) -> Loop:
    """Feedback that has led to no new commit is still open."""
    state = loop[ShippingState].but(ended_meanwhile=None)
    shipment = _with_any_unrecorded_push(state, shipment)
    if state.shipment and state.shipment.commit == shipment.commit:
        was, now = state.pull_request, shipment.pull_request
        request = now.but(ci=was.ci, may_be_queued=was.has_asked_the_queue) if was and now else now
        return loop.having(state.but(shipment=shipment.but(pull_request=request), pushed="nothing"))
    is_a_fix = loop.budget.ticks > state.shipped_after
    later = [head(loop.account.summary, 600)] if is_a_fix and state.shipment else []
    return loop.having(
        state.but(
            shipment=shipment,
            pushed="change" if not state.shipment else "fix" if is_a_fix else "update",
            shipped_after=loop.budget.ticks,
            evidence=evidence_of(loop),
            first_title=state.first_title or (None if state.first_summary else loop.account.title),
            first_summary=state.first_summary or head(loop.account.summary, 6_000),
            later_summaries=(*state.later_summaries, *later)[-_SUMMARIES_KEPT:],
            on_the_remote=(),
            only_pushed=None,
            feedback=(),
        )
    )


def _with_any_unrecorded_push(state: ShippingState, shipment: Shipment) -> Shipment:
    """A push may have gone through in a job that then failed, and the pull request ended since."""
    request = shipment.pull_request
    if request is None or request.state == "open":
        return shipment
    is_own = request.head in state.on_the_remote and request.head != state.theirs
    commit = request.head if is_own else state.only_pushed
    return shipment.but(commit=commit, was_pushed=True) if commit else shipment


def _polled(loop: Loop, event: PullRequestPolled) -> Loop:
    """News of an earlier commit, or news that was heard before, changes nothing."""
    state, request = loop[ShippingState], event.pull_request
    if state.shipment is None or state.shipment.commit != event.commit or state.is_merged:
        return loop
    shipment = _with_any_unrecorded_push(state, state.shipment.but(pull_request=request))
    if shipment.commit != event.commit and shipment.commit == loop.commit:
        state = _with_the_shipment(loop, shipment)[ShippingState]
    state = state.but(shipment=shipment, ended_meanwhile=None)
    if not loop.waits_for(AwaitingMerge, Unresolved):
        is_over = state.is_merged and (loop.has_ended or loop.needs_a_person)
        return _merged_meanwhile(loop.having(state)) if is_over else loop.having(state)
    if request.state != "open":
        return _as_the_pull_request_stands(loop.having(state))
    if not (new := tuple(item for item in event.feedback if item.id not in state.feedback_heard)):
        is_cured = request.ci == "passed" and {item.kind for item in state.feedback} == {"ci"}
        return _following_on(loop.having(state)) if is_cured else loop.having(state)
    heard = (*state.feedback_heard, *(item.id for item in new))
    for_the_agent = (*state.feedback, *(item for item in new if item.is_for_the_agent))
    loop = loop.having(state.but(feedback=for_the_agent, feedback_heard=heard)).counting(idle=0)
    needs_the_base = not all(item.is_for_the_agent for item in new)
    return queue(loop, MergeUpstream()) if needs_the_base else next_step(loop)


def _polled_at_work(loop: Loop, event: PullRequestPolled) -> Loop:
    """The job goes on. Other news waits until the loop is at rest."""
    state, shipment = loop[ShippingState], loop[ShippingState].shipment
    if not (shipment and shipment.pull_request and shipment.commit == event.commit):
        return loop
    ended = None if event.pull_request.state == "open" else event.pull_request
    shipment = shipment.but(pull_request=shipment.pull_request.out_of_the_queue())
    return loop.having(state.but(shipment=shipment, ended_meanwhile=ended))


def _merged_meanwhile(loop: Loop) -> Loop:
    """It is done only if it has no work in hand that has not passed the gates."""
    shipment = loop[ShippingState].shipment
    is_saved = loop.delivery and loop.delivery.commit == loop.commit
    if shipment and shipment.commit == loop.commit and is_saved and not loop.unread:
        return loop.but(state=_ending(loop)) if loop.has_ended else rest(loop, _ending(loop))
    return loop if loop.has_ended else end_early(loop, Stopped(by=ShipTarget.forge))


def _following_on(loop: Loop) -> Loop:
    return wait(
        loop.having(loop[ShippingState].but(feedback=(), pushed="nothing")), AwaitingMerge()
    )


def _is_onto(loop: Loop) -> bool:
    target = target_of(loop)
    return target is not None and target.branch is not None


def _taking_in(loop: Loop) -> MergeUpstream:
    """A person's branch gets the base merged into it only where GitHub calls for that."""
    return MergeUpstream(with_the_base=not _is_onto(loop), follows_a_push=True)


def _on_the_new_base(loop: Loop, merged: MergedUpstream) -> Loop:
    """From here on the change is measured against it, and must pass its gates again."""
    assert loop.baseline
    state = loop[ShippingState]
    known = (*state.on_the_remote, *filter(None, [merged.theirs]))
    return loop.having(state.but(on_the_remote=known, theirs=merged.theirs or state.theirs)).but(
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
    state = loop[ShippingState]
    if state.pull_request is None:
        return finish(loop)
    if state.is_merged:
        return rest(loop, _ending(loop))
    if state.pull_request.state == "open":
        return wait(loop, Unresolved() if state.feedback else AwaitingMerge())
    return rest(loop, Stopped(by=ShipTarget.forge))


def _ending(loop: Loop) -> Done:
    """For a loop whose pull request is merged."""
    state = loop[ShippingState]
    is_as_shipped = state.shipment and state.shipment.commit == loop.commit
    return Done(evidence=state.evidence if is_as_shipped and state.evidence else evidence_of(loop))
