"""A round's attempts: how they begin, and what they tell their race."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal

from treadle_core.excerpts import head
from treadle_core.loop.budget import Budget
from treadle_core.loop.model import Loop, Seed
from treadle_core.loop.moves import carry_on
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.race.field import Entrant, Lane, Row, attempt_id
from treadle_core.loop.race.ranking import best_ones, verdict_on
from treadle_core.loop.race.stakes import left_this_round
from treadle_core.loop.states import Question, Waiting

_FINDING_CHARACTERS = 1_500


def enter(race: Loop, earlier: Sequence[Loop], now: datetime) -> list[Loop]:
    """They share the race's vault, so any of them can start from the commit of another."""
    assert race.race
    assert race.spec.field
    entrants, starts = race.spec.field.entrants, best_ones(race, earlier) or [race]
    attempts = []
    for place, entrant in enumerate(entrants, 1):
        start = starts[(place - 1) % len(starts)]
        lane = Lane(
            round=race.race.round,
            place=place,
            of=len(entrants),
            findings=_findings(earlier[-len(entrants) :], start),
        )
        attempt = _attempt(race, start, entrant, _budget(race, earlier, place), now)
        number = len(earlier) + place
        attempts.append(carry_on(attempt.but(id=attempt_id(race.id, number), lane=lane)))
    return attempts


def row_of(attempt: Loop) -> Row:
    assert attempt.lane
    reason = attempt.state.reason if isinstance(attempt.state, Waiting) else None
    return Row(
        id=attempt.id,
        round=attempt.lane.round,
        entrant=entrant_of(attempt),
        state=attempt.phase,
        reason=attempt.reason,
        needs_a_person=attempt.needs_a_person,
        question=reason.text if isinstance(reason, Question) else None,
        ticks=attempt.budget.ticks,
        spent=attempt.budget.spent,
        cost=attempt.cost,
        has_gaps=attempt.budget.has_gaps,
        is_proved=attempt.has_a_result,
        failing=attempt.check.failing if attempt.check else None,
        value=attempt.climb.best if attempt.climb else None,
    )


def _attempt(race: Loop, start: Loop, entrant: Entrant, budget: Budget, now: datetime) -> Loop:
    assert race.spec.field
    assert start.checkpoint
    duty = race.spec.duty and race.spec.duty.handed_down
    spec = race.spec.but(agent=entrant.agent, model=entrant.model, field=None, duty=duty)
    if race.spec.field.is_ranked:
        # Only the winner is worth the reviewers' cost, and it meets them as the race.
        spec = spec.but(review="none", ship=None)
    return Loop(
        id=race.id,
        parent=race.id,
        origin=race.origin,
        spec=spec,
        budget=budget,
        created_at=now,
        since=now,
        baseline=race.baseline,
        recalled=race.recalled,
        messages=tuple(message.but(read_in_tick=None) for message in race.messages),
        messages_ever=race.messages_ever,
        will_pause=race.will_pause,
        checkpoint=start.checkpoint,
        seen_trees=(start.checkpoint.tree,),
        check=start.check,
        trend=start.trend[-1:],
        notes=start.notes.but(status="in-progress", question=None, choices=()),
        approved=start.approved,
        seed=_seed(start) if start.lane else None,
        climb=start.climb and start.climb.but(trials=(), candidate=None, failure=None),
    )


def _seed(start: Loop) -> Seed:
    assert start.baseline
    assert start.checkpoint
    value = start.climb.best if start.climb else None
    at = Snapshot(
        tick=start.budget.ticks,
        checkpoint=start.checkpoint,
        notes=start.notes,
        check=start.check,
        value=value,
    )
    return Seed(loop=start.id, baseline=start.baseline, at=at)


def _budget(race: Loop, earlier: Sequence[Loop], place: int) -> Budget:
    """What a tick of this agent has cost before keeps it from a share that is too small."""
    assert race.spec.field
    field, left = race.spec.field, left_this_round(race, ())
    known = [x.budget.expected for x in earlier if entrant_of(x) == field.entrants[place - 1]]
    # Other goals may have been dearer, and one attempt must get to try.
    guess = min(field.tick_costs[place - 1], left) if field.tick_costs else Decimal(0)
    return Budget(
        max_ticks=race.budget.max_ticks,
        max_cost=left / len(field.entrants),
        expected=max(known, default=guess),
    )


def entrant_of(attempt: Loop) -> Entrant:
    return Entrant(agent=attempt.spec.agent, model=attempt.spec.model)


def _findings(last_round: Sequence[Loop], start: Loop) -> str:
    told = [
        f"Attempt {one.id}: {verdict_on(one)}.\n{head(one.notes.written, _FINDING_CHARACTERS)}"
        for one in last_round
    ]
    return "\n\n".join([f"You go on from the code of {start.id}.", *told]) if told else ""
