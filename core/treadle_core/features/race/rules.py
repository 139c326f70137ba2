"""What the referee's calls, and the attempts' news, do to a loop."""

from datetime import datetime

from treadle_core.errors import Refused
from treadle_core.features.metric.state import progress_of, with_progress
from treadle_core.loop.events import Event, Resume, Rewind
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.records import Streaks
from treadle_core.loop.states import (
    Delegated,
    Done,
    Paused,
    Prove,
    QueuedJob,
    ResourceHold,
    Stalled,
    Stopped,
    Tick,
    Waiting,
)
from treadle_core.loop.transitions import next_step, queue, rest, resume_job, through_gates
from .budget import lacks_money
from .state import (
    AttemptBudgetChanged,
    AttemptResumed,
    AttemptUpdated,
    Choice,
    Choose,
    Chosen,
    RaceState,
    RoundEnded,
    Tied,
    standings_of,
    with_standings,
)

# What a race takes from the attempt that leads it, and what more from one that wins.
_OF_A_LEADER = (
    *("checkpoint", "check", "trend", "proof", "notes"),
    *("last_tick", "approved", "ignored", "refused_hosts"),
)
_OF_A_WINNER = ("seen_trees", "mishaps", "has_new_mishaps", "check_history")
_NO_CHOICE = "the reviewer made no choice, so the evidence and the smaller change decided"


class RaceRules(Rules):
    def handle(self, loop: Loop, event: Event) -> Loop | None:
        is_an_attempt = loop[RaceState].attempt is not None
        match event:
            case AttemptBudgetChanged():
                return _funded(loop, event)
            case AttemptResumed():
                return _resumed(loop, event)
            case AttemptUpdated():
                return _updated(loop, event)
            case Tied():
                return queue(loop, Choose(contenders=event.contenders))
            case RoundEnded():
                return _round_ended(loop, event)
            case Resume() if is_an_attempt:
                if loop.has_ended or event.applied_to(loop.budget) != loop.budget:
                    use = f"Use `resume {loop.parent}`, or fork it."
                    raise Refused(f"An attempt spends from its race. {use}")
            case Rewind() if is_an_attempt or _is_open(loop):
                raise Refused(
                    "A race cannot go back. `fork` one of its attempts at that tick instead."
                )
        return None

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        return _after_choosing(loop, outcome) if isinstance(job, Choose) else None

    def next_step(self, loop: Loop) -> Loop | None:
        return loop.but(state=Delegated()) if _is_open(loop) else None

    def before_stop(self, loop: Loop, stopped: Stopped) -> Loop | None:
        """It first ends its attempts, and takes the best that they have proved."""
        has_attempts = _is_open(loop) and standings_of(loop).rows
        return loop.but(state=Delegated(cut_for=stopped)) if has_attempts else None


def _is_open(loop: Loop) -> bool:
    standings = loop[RaceState].standings
    return standings is not None and not standings.is_won


def _after_choosing(race: Loop, outcome: Outcome) -> Loop:
    """A reviewer that fails must not cost the race its result."""
    chosen = outcome if isinstance(outcome, Chosen) and outcome.attempt else None
    choice = Choice(
        round=standings_of(race).round,
        attempt=chosen.attempt if chosen else None,
        why=chosen.why if chosen else _NO_CHOICE,
    )
    return with_standings(race, standings_of(race).but(choice=choice)).but(state=Delegated())


def _funded(attempt: Loop, event: AttemptBudgetChanged) -> Loop:
    expected = attempt.budget.expected or event.expected
    funded = attempt.but(budget=attempt.budget.but(max_cost=event.max_cost, expected=expected))
    if lacks_money(attempt):
        funded = funded.but(will_pause=event.is_paused)
        return resume_job(
            funded, attempt.state.then if isinstance(attempt.state, Waiting) else Tick()
        )
    is_about_to_spend = attempt.phase == "queued" and isinstance(attempt.next_job, Tick)
    return next_step(funded) if is_about_to_spend else funded


def _resumed(attempt: Loop, event: AttemptResumed) -> Loop:
    """Its race was resumed. A result stands, and what waits for a decision still does."""
    attempt = attempt.but(budget=attempt.budget.but(max_ticks=event.max_ticks), will_pause=False)
    if isinstance(attempt.state, Paused) or (
        isinstance(attempt.state, Waiting) and attempt.waits_for(ResourceHold)
    ):
        return resume_job(attempt, attempt.state.then)
    if isinstance(attempt.state, Done) or not (attempt.has_ended or attempt.waits_for(Stalled)):
        return attempt
    attempt = attempt.but(streaks=Streaks())
    return (
        through_gates(attempt)
        if attempt.is_proved and not progress_of(attempt)
        else next_step(attempt)
    )


def _updated(race: Loop, event: AttemptUpdated) -> Loop:
    row, rows = event.row, {row.id: row for row in standings_of(race).rows}
    more = row.spent - (rows[row.id].spent if row.id in rows else 0)
    standings = standings_of(race).but(rows=tuple((rows | {row.id: row}).values()))
    budget = race.budget.but(
        spent=race.budget.spent + more,
        has_gaps=race.budget.has_gaps or row.has_gaps,
        guessed_for=tuple(dict.fromkeys((*race.budget.guessed_for, *row.guessed_for))),
        ticks=max((row.ticks for row in standings.present_rows), default=0),
    )
    read = {(message.sender, message.sent_at): message.read_in_tick for message in event.read}
    messages = tuple(
        one.but(read_in_tick=one.read_in_tick or read.get((one.sender, one.sent_at)))
        for one in race.messages
    )
    return with_standings(race, standings).but(budget=budget, messages=messages)


def _round_ended(race: Loop, event: RoundEnded) -> Loop:
    standings = standings_of(race)
    if event.ranks and standings.round == 1:
        standings = standings.but(ranks=event.ranks)
    race = with_standings(race, standings)
    if event.leader:
        race = _led_by(race, event.leader)
    match event.ending:
        case None:
            return with_standings(race, standings_of(race).but(round=standings.round + 1))
        case Done():
            assert event.leader
            race = _won_by(race, event.leader)
            return through_gates(race) if race.is_proved else queue(race, Prove())
        case Stopped() as stopped:
            return rest(race, stopped.but(processes_ended=event.processes_ended))
        case ending:
            return rest(race, ending)


def _led_by(race: Loop, attempt: Loop) -> Loop:
    progress = progress_of(attempt)
    race = with_progress(race, progress and progress.but(candidate=None))
    race = with_standings(race, standings_of(race).but(leader=attempt.id))
    return race.but(**{name: getattr(attempt, name) for name in _OF_A_LEADER})


def _won_by(race: Loop, winner: Loop) -> Loop:
    """From here on it is a loop like any other, which has just done what the winner did."""
    read = {(one.sender, one.sent_at): one.read_in_tick for one in winner.messages}
    budget = race.budget.but(ticks=winner.budget.ticks, expected=winner.budget.expected)
    # What only other attempts have read is still owed a tick, if there is room for one.
    messages = (m.but(read_in_tick=read.get((m.sender, m.sent_at))) for m in race.messages)
    race = race.having(*(part.adopting(winner.parts[kind]) for kind, part in race.parts.items()))
    return with_standings(race, standings_of(race).but(is_won=True)).but(
        spec=race.spec.but(agent=winner.spec.agent, model=winner.spec.model),
        budget=budget,
        messages=race.messages if budget.limit_hit else tuple(messages),
        lineage=(),
        **{name: getattr(winner, name) for name in _OF_A_WINNER},
    )
