"""Looks at a race and all of its attempts, and says what must happen next.

It is asked again after each answer has been carried out, until it has none.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from treadle_core.errors import Refused
from treadle_core.features.metric.state import progress_of
from treadle_core.loop.events import Edited, Event, Pause, Resume, Say, Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import (
    BudgetHold,
    Delegated,
    Done,
    Ending,
    Exhausted,
    Stalled,
    Stopped,
)
from .attempts import enter, next_price
from .budget import lacks_money, left_for_attempts, next_payment
from .ranking import has_a_result, ranked, ranks_of, tied
from .state import AttemptResumed, RaceState, RoundEnded, Tied, TiedAttempt, plan_of, standings_of

RaceStep = tuple[str, Event]

STOP = Stop(by="its race")


def next_race_step(
    race: Loop, attempts: Sequence[Loop], now: datetime
) -> RaceStep | list[Loop] | None:
    """An event for one of them, or the attempts that are to begin."""
    if not isinstance(race.state, Delegated):
        return None
    present, is_stopping = _of_this_round(race, attempts), race.state.cut_for is not None
    if not present and not is_stopping:
        return enter(race, attempts, now)
    if not is_stopping and not _is_decided(race, present):
        if payment := next_price(present) or next_payment(race, present):
            return payment
        if any(_holds_up_the_round(race, attempt, attempts) for attempt in present):
            return None
    if live := [attempt for attempt in present if not attempt.has_ended]:
        return next(((one.id, STOP) for one in live if not one.is_stopping), None)
    return race.id, _close_round(race, attempts, present)


def passed_on(race: Loop, attempts: Sequence[Loop], event: Event) -> Iterator[RaceStep]:
    """What an operator says to a race is meant for its attempts."""
    present = _of_this_round(race, attempts)
    still_in = [one for one in present if not _was_withdrawn(one)]
    for attempt in still_in or present:
        match event:
            case Resume():
                yield attempt.id, AttemptResumed(max_ticks=race.budget.max_ticks)
            case Say() | Pause():
                yield attempt.id, event.but(seen=None)
            case Edited():
                yield attempt.id, event


def awaiting_a_decision(race: Loop, attempts: Sequence[Loop]) -> str:
    waiting = [one.id for one in attempts if one.needs_a_decision or one.waits_for(Stalled)]
    if len(waiting) == 1:
        return waiting[0]
    if waiting:
        raise Refused(f"Several attempts wait for a decision. Name one: {', '.join(waiting)}.")
    raise Refused(f"No attempt of race {race.id} has anything to approve or reject.")


def _was_withdrawn(attempt: Loop) -> bool:
    return isinstance(attempt.state, Stopped) and attempt.state.by != STOP.by


def _of_this_round(race: Loop, attempts: Sequence[Loop]) -> list[Loop]:
    return [
        one
        for one in attempts
        if (info := one[RaceState].attempt) and info.round == standings_of(race).round
    ]


def _is_decided(race: Loop, present: Sequence[Loop]) -> bool:
    return not plan_of(race).is_ranked and any(map(_has_delivered, present))


def _has_delivered(attempt: Loop) -> bool:
    """On a project whose check passes anyway, doing nothing is done too."""
    return isinstance(attempt.state, Done) and attempt.has_a_change


def _holds_up_the_round(race: Loop, attempt: Loop, attempts: Sequence[Loop]) -> bool:
    """A person is waited for only while there is no result, and no better way to get one."""
    if attempt.has_ended or lacks_money(attempt):
        return False
    if not attempt.is_asking or attempt.waits_for(BudgetHold):
        return True
    if attempt.waits_for(Stalled) and _has_more_rounds(race):
        return False
    return not any(map(_has_delivered, attempts))


def _close_round(race: Loop, attempts: Sequence[Loop], present: Sequence[Loop]) -> Event:
    assert isinstance(race.state, Delegated)
    stopped, choice = race.state.cut_for, standings_of(race).choice
    is_chosen = choice is not None and choice.round == standings_of(race).round
    equals = tied(race, attempts) if plan_of(race).is_ranked else []
    if len(equals) > 1 and not (stopped or is_chosen) and race.budget.affords_a_review:
        contenders = (TiedAttempt(id=one.id, commit=one.commit) for one in equals if one.checkpoint)
        return Tied(contenders=tuple(contenders))
    best = next(iter(ranked(race, attempts)), None)
    goes_on = not stopped and _is_worth_another_round(race, best, present)
    return RoundEnded(
        ranks=None if stopped else ranks_of(race, present),
        leader=best if best and has_a_result(best) else None,
        ending=None if goes_on else stopped or _ending(best, present),
        processes_ended=sum(
            x.state.processes_ended for x in present if isinstance(x.state, Stopped)
        ),
    )


def _has_more_rounds(race: Loop) -> bool:
    return standings_of(race).round < plan_of(race).rounds


def _is_worth_another_round(race: Loop, best: Loop | None, present: Sequence[Loop]) -> bool:
    if not _has_more_rounds(race) or all(isinstance(one.state, Failed) for one in present):
        return False
    if best and (progress := progress_of(best)) and progress.metric.is_met_by(progress.best):
        return False
    return left_for_attempts(race) > min(one.budget.expected for one in present)


def _ending(best: Loop | None, present: Sequence[Loop]) -> Ending:
    if best and isinstance(best.state, Done):
        return best.state
    if best and has_a_result(best) and (progress := progress_of(best)) and progress.has_succeeded:
        return Done(evidence="measured")
    endings = [one.state for one in present]
    if exhausted := [ending for ending in endings if isinstance(ending, Exhausted)]:
        return max(exhausted, key=lambda ending: ending.limit == "cost")
    if any(isinstance(ending, Stopped) and ending.by == STOP.by for ending in endings):
        return Exhausted(limit="cost")
    # Attempts that are done, yet have added nothing to a result that fell short, come last.
    others = (ending for ending in endings if isinstance(ending, Failed | Stopped))
    return next(others, Exhausted(limit="ticks"))
