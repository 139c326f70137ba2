"""A round's attempts: how they begin, and what they tell their race."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from treadle_core.features.metric.state import progress_of, with_progress
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop, member_id
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.records import ForkPoint
from treadle_core.loop.spec import Heir
from treadle_core.loop.states import Question, Waiting
from treadle_core.loop.transitions import next_step
from treadle_core.text import head
from .budget import left_this_round
from .ranking import best_ones, has_a_result, verdict_on
from .state import (
    AgentChoice,
    AttemptBudgetChanged,
    AttemptInfo,
    AttemptSummary,
    AttemptUpdated,
    RaceState,
    plan_of,
    standings_of,
)

_FINDING_CHARACTERS = 1_500


def enter(race: Loop, earlier: Sequence[Loop], now: datetime) -> list[Loop]:
    """They share the race's repo, so any of them can start from the commit of another."""
    entrants, starts = plan_of(race).entrants, best_ones(race, earlier) or [race]
    attempts = []
    for place, entrant in enumerate(entrants, 1):
        start = starts[(place - 1) % len(starts)]
        info = AttemptInfo(
            round=standings_of(race).round,
            place=place,
            of=len(entrants),
            findings=_findings(earlier[-len(entrants) :], start),
        )
        attempt = _attempt(race, start, entrant, _budget(race, earlier, place), now)
        number = len(earlier) + place
        attempts.append(
            next_step(attempt.but(id=member_id(race.id, number)).having(RaceState(attempt=info)))
        )
    return attempts


def row_of(attempt: Loop) -> AttemptSummary:
    info, progress = attempt[RaceState].attempt, progress_of(attempt)
    assert info
    reason = attempt.state.reason if isinstance(attempt.state, Waiting) else None
    return AttemptSummary(
        id=attempt.id,
        round=info.round,
        entrant=entrant_of(attempt),
        state=attempt.phase,
        reason=attempt.reason,
        needs_a_person=attempt.needs_a_person,
        question=reason.text if isinstance(reason, Question) else None,
        ticks=attempt.budget.ticks,
        spent=attempt.budget.spent,
        cost=attempt.cost,
        has_gaps=attempt.budget.has_gaps,
        guessed_for=attempt.budget.guessed_for,
        is_proved=has_a_result(attempt),
        failing=attempt.check.failing if attempt.check else None,
        value=progress.best if progress else None,
    )


def _attempt(race: Loop, start: Loop, entrant: AgentChoice, budget: Budget, now: datetime) -> Loop:
    assert start.checkpoint
    # In a ranked race only the winner is worth the reviewers' cost, and meets them as the race.
    gates_of = None if plan_of(race).is_ranked else race.spec
    heir = Heir(is_independent=False, has_the_same_goal=True, gates_of=gates_of)
    spec = race.spec.left_to(heir).but(agent=entrant.agent, model=entrant.model)
    attempt = Loop(
        id=race.id,
        parent=race.id,
        origin=race.origin,
        spec=spec,
        budget=budget,
        created_at=now,
        since=now,
        baseline=race.baseline,
        messages=tuple(message.but(read_in_tick=None) for message in race.messages),
        messages_ever=race.messages_ever,
        will_pause=race.will_pause,
        checkpoint=start.checkpoint,
        seen_trees=(start.checkpoint.tree,),
        check=start.check,
        trend=start.trend[-1:],
        notes=start.notes.but(status="in-progress", question=None, choices=()),
        approved=start.approved,
        fork_point=_fork_point(start) if start.parent else None,
    ).having(*race.inherited_parts())
    progress = progress_of(start)
    return with_progress(
        attempt, progress and progress.but(trials=(), candidate=None, failure=None)
    )


def _fork_point(start: Loop) -> ForkPoint:
    assert start.baseline
    assert start.checkpoint
    value = progress.best if (progress := progress_of(start)) else None
    at = Snapshot(
        tick=start.budget.ticks,
        checkpoint=start.checkpoint,
        notes=start.notes,
        check=start.check,
        value=value,
    )
    return ForkPoint(loop=start.id, baseline=start.baseline, at=at)


def _budget(race: Loop, earlier: Sequence[Loop], place: int) -> Budget:
    """What a tick of this agent has cost before keeps it from a share that is too small."""
    plan, left = plan_of(race), left_this_round(race, ())
    known = [x.budget.expected for x in earlier if entrant_of(x) == plan.entrants[place - 1]]
    return Budget(
        max_ticks=race.budget.max_ticks,
        max_cost=left / len(plan.entrants),
        expected=max(known, default=Decimal(0)),
    )


def entrant_of(attempt: Loop) -> AgentChoice:
    return AgentChoice(agent=attempt.spec.agent, model=attempt.spec.model)


def next_price(attempts: Sequence[Loop]) -> tuple[str, AttemptBudgetChanged] | None:
    """For an attempt that is yet to run: what a tick has cost another with the same agent."""
    prices = {entrant_of(one): one.budget.expected for one in attempts if one.budget.expected}
    for one in attempts:
        is_untried = not (one.budget.ticks or one.budget.expected or one.has_ended)
        if is_untried and one.phase != "running" and (price := prices.get(entrant_of(one))):
            limit, is_paused = one.budget.max_cost, one.will_pause
            return one.id, AttemptBudgetChanged(max_cost=limit, is_paused=is_paused, expected=price)
    return None


def has_no_price(attempt: Loop, attempts: Sequence[Loop]) -> bool:
    return not any(one.budget.ticks for one in attempts if entrant_of(one) == entrant_of(attempt))


def _findings(last_round: Sequence[Loop], start: Loop) -> str:
    told = [
        f"Attempt {one.id}: {verdict_on(one)}.\n{head(one.notes.written, _FINDING_CHARACTERS)}"
        for one in last_round
    ]
    return "\n\n".join([f"You go on from the code of {start.id}.", *told]) if told else ""


def report_of_attempt(attempt: Loop) -> AttemptUpdated:
    read = tuple(message for message in attempt.messages if message.read_in_tick)
    return AttemptUpdated(row=row_of(attempt), read=read)
