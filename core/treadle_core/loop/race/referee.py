"""Looks at a race and all of its attempts, and says what must happen next.

It is asked again after each answer has been carried out, until it has none.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from treadle_core.loop import events
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.race.attempts import enter
from treadle_core.loop.race.ranking import ranked, ranks_of, tied
from treadle_core.loop.race.stakes import is_starved, left_for_attempts, next_payment
from treadle_core.loop.states import Contender, Done, Ending, Exhausted, Racing, Stopped
from treadle_core.refusal import Refused

Call = tuple[str, events.Event]

_STOP = events.Stop(by="its race")


def next_call(race: Loop, attempts: Sequence[Loop], now: datetime) -> Call | list[Loop] | None:
    """An event for one of them, or the attempts that are to begin."""
    if not isinstance(race.state, Racing):
        return None
    present, is_stopping = _of_this_round(race, attempts), race.state.cut_for is not None
    if not present and not is_stopping:
        return enter(race, attempts, now)
    if not is_stopping and not _is_decided(race, present):
        if payment := next_payment(race, present):
            return payment
        if any(_holds_up_the_round(race, attempt, attempts) for attempt in present):
            return None
    if live := [attempt for attempt in present if not attempt.has_ended]:
        return next(((one.id, _STOP) for one in live if not one.is_stopping), None)
    return race.id, _close_round(race, attempts, present)


def passed_on(race: Loop, attempts: Sequence[Loop], event: events.Event) -> Iterator[Call]:
    """What an operator says to a race is meant for its attempts."""
    present = _of_this_round(race, attempts)
    still_in = [one for one in present if not _was_withdrawn(one)]
    for attempt in still_in or present:
        match event:
            case events.Resume():
                yield attempt.id, events.Reentered(max_ticks=race.budget.max_ticks)
            case events.Say() | events.Pause():
                yield attempt.id, event.but(seen=None)
            case events.Edited():
                yield attempt.id, event


def awaiting_a_decision(race: Loop, attempts: Sequence[Loop]) -> str:
    waiting = [one.id for one in attempts if one.reason in ("approval", "review", "stalled")]
    if len(waiting) == 1:
        return waiting[0]
    if waiting:
        raise Refused(f"Several attempts wait for a decision. Name one: {', '.join(waiting)}.")
    raise Refused(f"No attempt of race {race.id} has anything to approve or reject.")


def _was_withdrawn(attempt: Loop) -> bool:
    return isinstance(attempt.state, Stopped) and attempt.state.by != _STOP.by


def _of_this_round(race: Loop, attempts: Sequence[Loop]) -> list[Loop]:
    assert race.race
    return [one for one in attempts if one.lane and one.lane.round == race.race.round]


def _is_decided(race: Loop, present: Sequence[Loop]) -> bool:
    assert race.spec.field
    return not race.spec.field.is_ranked and any(map(_has_delivered, present))


def _has_delivered(attempt: Loop) -> bool:
    """On a project whose check passes anyway, doing nothing is done too."""
    return isinstance(attempt.state, Done) and attempt.has_a_change


def _holds_up_the_round(race: Loop, attempt: Loop, attempts: Sequence[Loop]) -> bool:
    """A person is waited for only while there is no result, and no better way to get one."""
    if attempt.has_ended or is_starved(attempt):
        return False
    if not attempt.needs_a_person or attempt.reason in (None, "halted", "budget"):
        return True
    if attempt.reason == "stalled" and _has_more_rounds(race):
        return False
    return not any(map(_has_delivered, attempts))


def _close_round(race: Loop, attempts: Sequence[Loop], present: Sequence[Loop]) -> events.Event:
    assert race.race
    assert race.spec.field
    assert isinstance(race.state, Racing)
    stopped, choice = race.state.cut_for, race.race.choice
    is_chosen = choice is not None and choice.round == race.race.round
    equals = tied(race, attempts) if race.spec.field.is_ranked else []
    if len(equals) > 1 and not (stopped or is_chosen) and race.budget.affords_a_review:
        contenders = (
            Contender(id=one.id, commit=one.checkpoint.commit) for one in equals if one.checkpoint
        )
        return events.Tied(contenders=tuple(contenders))
    best = next(iter(ranked(race, attempts)), None)
    goes_on = not stopped and _is_worth_another_round(race, best, present)
    return events.RoundEnded(
        ranks=None if stopped else ranks_of(race, present),
        leader=best if best and best.has_a_result else None,
        ending=None if goes_on else stopped or _ending(best, present),
        processes_ended=sum(
            x.state.processes_ended for x in present if isinstance(x.state, Stopped)
        ),
    )


def _has_more_rounds(race: Loop) -> bool:
    assert race.race
    assert race.spec.field
    return race.race.round < race.spec.field.rounds


def _is_worth_another_round(race: Loop, best: Loop | None, present: Sequence[Loop]) -> bool:
    if not _has_more_rounds(race) or all(isinstance(one.state, Failed) for one in present):
        return False
    if best and best.climb and best.climb.metric.is_met_by(best.climb.best):
        return False
    return left_for_attempts(race) > min(one.budget.expected for one in present)


def _ending(best: Loop | None, present: Sequence[Loop]) -> Ending:
    if best and isinstance(best.state, Done):
        return best.state
    if best and best.has_a_result and best.climb and best.climb.has_succeeded:
        return Done(evidence="measured")
    endings = [one.state for one in present]
    if exhausted := [ending for ending in endings if isinstance(ending, Exhausted)]:
        return max(exhausted, key=lambda ending: ending.limit == "cost")
    if any(isinstance(ending, Stopped) and ending.by == _STOP.by for ending in endings):
        return Exhausted(limit="cost")
    return next(ending for ending in endings if isinstance(ending, Failed | Stopped))
