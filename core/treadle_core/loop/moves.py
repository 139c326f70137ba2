"""The few moves that all decisions end in."""

from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import (
    Children,
    Done,
    Exhausted,
    HandOver,
    Hold,
    Job,
    Paused,
    Prepare,
    Prove,
    Question,
    Queued,
    Reason,
    Rest,
    Running,
    Stalled,
    Tick,
    Waiting,
    Work,
)

STRIKES = 3
IDLE_TICKS = 3
IDLE_TICKS_WITH_NEW_NOTES = 6


def queue(loop: Loop, job: Work) -> Loop:
    """A proof costs nothing and may end the loop, so a pause lets it through."""
    if loop.will_pause and not isinstance(job, Prove):
        return rest(loop, Paused())
    return loop.but(state=Queued(job=job))


def run(loop: Loop, job: Job) -> Loop:
    return loop.but(state=Running(job=job), jobs=loop.jobs + 1)


def rest(loop: Loop, state: Rest) -> Loop:
    """Wait or end, once the work so far has been handed over."""
    delivered = loop.delivery.commit if loop.delivery else None
    if loop.checkpoint and loop.checkpoint.commit != delivered:
        return run(loop, HandOver(then=state))
    return settle(loop, state)


def settle(loop: Loop, state: Rest) -> Loop:
    """Wait or end now, unless a message or a child loop changes the picture."""
    match state:
        case Done() | Waiting(reason=Question() | Stalled()) if loop.unread:
            return carry_on(loop.counting(idle=0))
        case Done() | Exhausted() | Waiting(reason=Stalled()) if loop.live_children:
            return loop.but(state=Waiting(reason=Children(is_proved=isinstance(state, Done))))
        case Waiting(reason=Children(is_proved=is_proved)) if loop.unread or not loop.live_children:
            if loop.budget.limit_hit and loop.live_children:
                return loop.but(state=state)
            return finish(loop) if is_proved else carry_on(loop.counting(idle=0))
        case Waiting():
            return loop.but(state=state)
        case _:
            return loop.but(state=state, will_pause=False)


def wait(loop: Loop, reason: Reason) -> Loop:
    return rest(loop, Waiting(reason=reason))


def hold(loop: Loop, reason: Hold, then: Work) -> Loop:
    return rest(loop.counting(holds=loop.streaks.holds + 1), Waiting(reason=reason, then=then))


def carry_on(loop: Loop) -> Loop:
    """Queue another tick, if one is worth its cost."""
    if loop.baseline is None:
        return queue(loop, Prepare())
    if loop.streaks.crashes >= STRIKES and loop.last_tick:
        detail = f"The agent failed {STRIKES} ticks in a row."
        return rest(loop, Failed(cause="agent", detail=detail, output=loop.last_tick.output))
    if limit := loop.budget.limit_hit:
        return rest(loop, Exhausted(limit=limit))
    if loop.streaks.idle and loop.live_children:
        return wait(loop, Children())
    if _is_stalled(loop):
        return wait(loop, Stalled())
    return queue(loop, Tick())


def finish(loop: Loop) -> Loop:
    """End as done. The caller has seen the proof pass."""
    assert loop.baseline
    assert loop.proof
    if loop.spec.check is None:
        return rest(loop, Done(evidence="agents_word"))
    was_red = loop.baseline.is_red or loop.proof.new_tests_fail_on_base
    return rest(loop, Done(evidence="verified" if was_red else "still_passes"))


def _is_stalled(loop: Loop) -> bool:
    is_learning = loop.last_tick is not None and loop.last_tick.added_notes
    return loop.streaks.idle >= (IDLE_TICKS_WITH_NEW_NOTES if is_learning else IDLE_TICKS)
