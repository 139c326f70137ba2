"""What follows when an operator steps in."""

from treadle_core.loop.budget import Budget
from treadle_core.loop.events import Approve, Reject, Resume, Rewind, Stop
from treadle_core.loop.gates import go_on, overrule, through_gates
from treadle_core.loop.model import Approved, Loop, Rejected, Streaks
from treadle_core.loop.moves import carry_on, end_early, queue, rest, run
from treadle_core.loop.reflection import with_mishap
from treadle_core.loop.states import (
    Approval,
    CannotShip,
    Choose,
    DoubtfulCheck,
    GoBack,
    HandOver,
    Hold,
    Objection,
    Paused,
    Prove,
    Queued,
    Racing,
    Reflect,
    Refresh,
    RefusedHosts,
    Review,
    Running,
    Ship,
    Stalled,
    Stopped,
    Waiting,
    Weigh,
)
from treadle_core.refusal import Refused
from treadle_core.units import count, usd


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
    budget = loop.budget.but(
        max_ticks=event.max_ticks or loop.budget.max_ticks,
        max_cost=event.max_cost or loop.budget.max_cost,
    )
    if loop.lane and (loop.has_ended or budget != loop.budget):
        raise Refused(f"An attempt spends from its race. Use `resume {loop.parent}`, or fork it.")
    goes_on, job = _can_be_resumed(loop), loop.next_job
    if not (goes_on or budget != loop.budget or loop.will_pause):
        raise Refused(f"Loop {loop.id} is {loop.phase}, so there is nothing to resume.")
    if isinstance(loop.state, Running | Racing) and budget.max_cost < loop.budget.max_cost:
        raise Refused(
            f"A running tick keeps its limit. Use `stop {loop.id}`, then resume with less."
        )
    if budget.max_ticks < budget.ticks:
        _require_room(loop, budget)
    if loop.is_proved and (loop.reason == "handover" or _was_only_following(loop)):
        return through_gates(loop.but(budget=budget))
    if isinstance(job, Review | Choose | Ship | Refresh | Prove | Weigh) and goes_on:
        review = loop.round and loop.round.but(troubles=())
        return go_on(loop.but(budget=budget, will_pause=False, round=review), job)
    if (goes_on or budget != loop.budget) and not isinstance(loop.state, Racing):
        _require_unmerged(loop)
        _require_room(loop, budget)
    loop = loop.but(budget=budget, will_pause=False)
    if isinstance(loop.state, Waiting) and isinstance(loop.state.reason, DoubtfulCheck):
        loop = loop.but(baseline=None, checkpoint=None, check=None, trend=(), check_history=())
    return carry_on(loop.but(streaks=Streaks())) if goes_on else loop


def _was_only_following(loop: Loop) -> bool:
    request = loop.pull_request
    is_open = request is not None and request.state == "open"
    return is_open and isinstance(loop.state, Stopped) and not loop.feedback


def _can_be_resumed(loop: Loop) -> bool:
    match loop.state:
        case Paused() | Waiting(reason=Stalled() | CannotShip() | Objection(why="no_verdict")):
            return True
        case Waiting(reason=RefusedHosts() | DoubtfulCheck()):
            return True
        case Racing():
            return loop.reason == "stalled" or loop.phase == "paused" or loop.is_over_a_limit
        case Waiting(reason=Hold(kind=kind)):
            return kind != "halted"
        case _:
            return loop.has_ended


def approve(loop: Loop, event: Approve) -> Loop:
    if event.host and loop.reason != "network":
        raise Refused(f"Loop {loop.id} is not waiting for a host. Use `approve {loop.id}` alone.")
    match loop.state:
        case Waiting(reason=Approval()):
            assert loop.proof
            return through_gates(loop.but(approved=Approved(commit=loop.proof.commit, by=event.by)))
        case Waiting(reason=Objection()):
            return overrule(loop, event.by, accept=True)
        case Waiting(reason=CannotShip(has_foreign_commits=foreign), then=job):
            return go_on(loop, Refresh() if foreign else job)
        case Waiting(reason=RefusedHosts(obstacle=obstacle)):
            if event.host not in (None, *obstacle.hosts):
                raise Refused(f"Loop {loop.id} waits only for {', '.join(obstacle.hosts)}.")
            return carry_on(loop)
        case Waiting(reason=DoubtfulCheck()):
            return carry_on(loop.but(goes_anyway=True))
        case Waiting(reason=Stalled()):
            return carry_on(loop.counting(idle=0))
        case _:
            raise _nothing_to_decide(loop)


def reject(loop: Loop, event: Reject) -> Loop:
    match loop.state:
        case Waiting(reason=Approval()):
            assert loop.proof
            assert loop.proof.protected
            change = loop.proof.protected
            rejected = Rejected(paths=change.paths, why=event.why)
            loop = with_mishap(
                loop, f"An operator rejected changes to {change.paths[0]}.", event.why
            )
            loop = loop.but(checkpoint=change.undone, rejected=rejected, proof=None, check=None)
            return carry_on(loop.counting(idle=0))
        case Waiting(reason=Objection()):
            return overrule(loop, event.by, accept=False, remark=event.why)
        case Waiting(reason=RefusedHosts()):
            return carry_on(loop)
        case Waiting(reason=DoubtfulCheck() | Stalled() | CannotShip()):
            return rest(loop, Stopped(by=event.by))
        case _:
            raise _nothing_to_decide(loop)


def rewind(loop: Loop, event: Rewind) -> Loop:
    """A loop that was under way goes on from there. Any other pauses, to be steered first."""
    _require_unmerged(loop)
    if loop.lane or (loop.race and not loop.race.is_won):
        raise Refused("A race cannot go back. `fork` one of its attempts at that tick instead.")
    if loop.only_inspects:
        raise Refused(f"Loop {loop.id} only inspects a change, and has no tick to go back to.")
    job = GoBack(to=event.to)
    match loop.state:
        case Running(cut_for=Stopped()) | Running(job=HandOver(then=Stopped())):
            raise Refused(f"Loop {loop.id} is stopping. Rewind it once it has.")
        case Running(job=Refresh()):
            raise Refused(f"Loop {loop.id} is merging in newer commits, and cannot go back now.")
        case Running() as running:
            pauses = loop.will_pause or isinstance(running.job, Reflect)
            return loop.but(state=running.but(cut_for=job), will_pause=pauses)
        case _:
            is_idle = loop.has_ended or loop.needs_a_person
            return run(loop.but(will_pause=loop.will_pause or is_idle), job)


def _require_unmerged(loop: Loop) -> None:
    if loop.is_merged:
        raise Refused(
            f"The pull request of loop {loop.id} is merged, so nothing more could ship. "
            "Start a new loop."
        )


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
    if loop.reason == "question":
        return Refused(f"Loop {loop.id} has asked a question. Answer it with `say {loop.id} …`.")
    return Refused(f"Loop {loop.id} is {loop.phase}, and has nothing to approve or reject.")
