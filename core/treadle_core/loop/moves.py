"""The few moves that all decisions end in."""

from datetime import datetime, timedelta

from treadle_core.loop.metrics import PLATEAU
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import AgentEnd, Failed, Outage, OverLimit, RateLimited
from treadle_core.loop.reflection import wants_reflection
from treadle_core.loop.states import (
    Children,
    Critique,
    Done,
    Exhausted,
    HandOver,
    Hold,
    Job,
    OnGitHub,
    Paused,
    Prepare,
    Prove,
    Question,
    Queued,
    Racing,
    Reason,
    Reflect,
    Rest,
    Review,
    Running,
    Stalled,
    Stopped,
    Tick,
    Waiting,
    Weigh,
    Work,
)
from treadle_core.loop.verdicts import ATTEMPTS_PER_REVIEWER
from treadle_core.units import size_as_typed

FIRST_BACKOFF = timedelta(seconds=15)
LONGEST_BACKOFF = timedelta(minutes=15)
STRIKES = 3
IDLE_TICKS = 3
IDLE_TICKS_WITH_NEW_NOTES = 6


def queue(loop: Loop, job: Work) -> Loop:
    """A proof costs nothing and may end the loop, so a pause lets it through."""
    if loop.will_pause and not isinstance(job, Prove | Weigh):
        return rest(loop, Paused(then=job))
    return loop.but(state=Queued(job=job))


def run(loop: Loop, job: Job) -> Loop:
    return loop.but(state=Running(job=job), jobs=loop.jobs + 1)


def rest(loop: Loop, state: Rest) -> Loop:
    """Wait or end, once the work so far has been handed over."""
    delivered = loop.delivery.commit if loop.delivery else None
    if loop.checkpoint and loop.checkpoint.commit != delivered and loop.leaves_work:
        return run(loop, HandOver(then=state))
    return settle(loop, state)


def end_early(loop: Loop, stopped: Stopped) -> Loop:
    """A race first ends its attempts, and takes the best that they have proved."""
    if loop.race and loop.race.rows and not loop.race.is_won:
        return loop.but(state=Racing(cut_for=stopped))
    return rest(loop, stopped)


def settle(loop: Loop, state: Rest) -> Loop:
    """Wait or end now, unless a message or a child loop changes the picture."""
    match state:
        case Done() | Waiting(reason=Question() | Stalled() | OnGitHub()) if loop.unread:
            return carry_on(loop.counting(idle=0))
        case Done() | Exhausted() | Waiting(reason=Stalled()) if loop.live_children:
            return loop.but(state=Waiting(reason=Children(is_proved=isinstance(state, Done))))
        case Waiting(reason=Children(is_proved=is_proved)) if loop.unread or not loop.live_children:
            if loop.budget.limit_hit and loop.live_children:
                return loop.but(state=state)
            return finish(loop) if is_proved else carry_on(loop.counting(idle=0))
        case Waiting():
            return loop.but(state=state)
        case _ if wants_reflection(loop, state):
            return run(loop, Reflect(then=state))
        case _:
            return loop.but(state=state, will_pause=False)


def wait(loop: Loop, reason: Reason) -> Loop:
    return rest(loop, Waiting(reason=reason))


def hold(loop: Loop, reason: Hold, then: Work) -> Loop:
    in_a_row = loop.streaks.holds + 1 if loop.last_hold == reason.kind else 1
    loop = loop.but(last_hold=reason.kind).counting(holds=in_a_row)
    return rest(loop, Waiting(reason=reason, then=then))


def carry_on(loop: Loop) -> Loop:
    """Queue another tick, if one is worth its cost."""
    if loop.baseline is None:
        return queue(loop, Prepare())
    if loop.only_inspects:
        return _get_a_verdict(loop)
    if loop.race and not loop.race.is_won:
        return loop.but(state=Racing())
    if loop.streaks.crashes >= STRIKES and loop.last_tick:
        detail = f"The agent failed {STRIKES} ticks in a row."
        return rest(loop, Failed(cause="agent", detail=detail, output=loop.last_tick.output))
    if _is_due_its_last_measurement(loop):
        return queue(loop, Prove())
    if limit := loop.budget.limit_hit:
        return rest(loop, Exhausted(limit=limit))
    if loop.streaks.idle and loop.live_children:
        return wait(loop, Children())
    if _wants_a_critic(loop):
        return queue(loop, Critique())
    return wait(loop, Stalled()) if is_stalled(loop) else queue(loop, Tick())


def setback(loop: Loop, end: AgentEnd, now: datetime) -> Hold | None:
    """The wait that an agent's run calls for, if it was the provider that failed."""
    if isinstance(end, RateLimited):
        return Hold(kind="rate_limit", until=end.until)
    if isinstance(end, Outage):
        return Hold(kind="outage", until=now + backoff(loop), detail=end.detail)
    return None


def over_limit(passed: OverLimit) -> Hold:
    show = "{:,}".format if passed.limit == "processes" else size_as_typed
    used = f"{show(passed.used)} {'' if passed.limit == 'processes' else 'of '}{passed.limit}"
    return Hold(
        kind=passed.limit, detail=f"{used}, and limits.{passed.limit} is {show(passed.allowed)}"
    )


def backoff(loop: Loop) -> timedelta:
    return min(FIRST_BACKOFF * 2 ** min(loop.streaks.holds, 10), LONGEST_BACKOFF)


def finish(loop: Loop) -> Loop:
    """End as done. The caller has seen the commit through all of its gates."""
    if loop.spec.check and loop.was_red:
        return rest(loop, Done(evidence="verified"))
    if loop.climb:
        return rest(loop, Done(evidence="measured"))
    return rest(loop, Done(evidence="still_passes" if loop.spec.check else "agents_word"))


def _get_a_verdict(loop: Loop) -> Loop:
    """For someone else's change, where any verdict is the result."""
    assert loop.round
    if loop.round.verdicts:
        return rest(loop, Done(evidence="reviewed"))
    if len(loop.round.troubles) >= ATTEMPTS_PER_REVIEWER:
        detail = f"The reviewer gave no verdict. {loop.round.troubles[-1]}"
        return rest(
            loop.but(round=loop.round.but(troubles=())), Failed(cause="agent", detail=detail)
        )
    if not loop.budget.affords_a_review:
        return rest(loop, Exhausted(limit="cost"))
    return queue(loop, Review())


def _is_due_its_last_measurement(loop: Loop) -> bool:
    """Any tick voids a proof, so a loop that has one has just been measured."""
    if loop.climb is None or loop.proof is not None:
        return False
    has_arrived = loop.climb.metric.is_met_by(loop.climb.best)
    is_level = loop.streaks.drops >= PLATEAU
    return bool(loop.budget.limit_hit) or (
        (has_arrived or is_level) and not (loop.unread or loop.is_mending)
    )


def _wants_a_critic(loop: Loop) -> bool:
    budget, every = loop.budget, loop.spec.critique_every
    leaves_enough = budget.expected + max(budget.expected, budget.expected_of_review) <= budget.left
    if not leaves_enough or (loop.advice and loop.advice.tick == budget.ticks):
        return False
    if is_stalled(loop):
        return loop.streaks.stall_critiques == 0
    return every is not None and budget.ticks > 0 and budget.ticks % every == 0


def is_stalled(loop: Loop) -> bool:
    """A critic's advice is worth one more try."""
    if loop.advice and loop.advice.is_explicit and loop.advice.tick == loop.budget.ticks:
        return False
    is_learning = loop.last_tick is not None and loop.last_tick.added_notes
    return loop.streaks.idle >= (IDLE_TICKS_WITH_NEW_NOTES if is_learning else IDLE_TICKS)
