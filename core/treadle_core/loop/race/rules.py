"""What the referee's calls, and the attempts' news, do to a loop."""

from treadle_core.loop.events import Funded, RaceEvent, Reentered, Reported, RoundEnded, Tied
from treadle_core.loop.gates import go_on, through_gates
from treadle_core.loop.model import Loop, Streaks
from treadle_core.loop.moves import carry_on, queue, rest
from treadle_core.loop.outcomes import Chosen, Outcome
from treadle_core.loop.race.field import Choice
from treadle_core.loop.race.stakes import is_starved
from treadle_core.loop.states import Choose, Done, Paused, Prove, Racing, Stopped, Tick, Waiting

_NO_CHOICE = "the reviewer made no choice, so the evidence and the smaller change decided"


def take_in(loop: Loop, event: RaceEvent) -> Loop:
    match event:
        case Funded():
            return _funded(loop, event)
        case Reentered():
            return _reentered(loop, event)
        case Reported():
            return _reported(loop, event)
        case Tied():
            return queue(loop, Choose(contenders=event.contenders))
        case RoundEnded():
            return _round_ended(loop, event)


def after_choosing(race: Loop, outcome: Outcome) -> Loop:
    """A reviewer that fails must not cost the race its result."""
    assert race.race
    chosen = outcome if isinstance(outcome, Chosen) and outcome.attempt else None
    choice = Choice(
        round=race.race.round,
        attempt=chosen.attempt if chosen else None,
        why=chosen.why if chosen else _NO_CHOICE,
    )
    return race.but(race=race.race.but(choice=choice), state=Racing())


def _funded(attempt: Loop, event: Funded) -> Loop:
    funded = attempt.but(budget=attempt.budget.but(max_cost=event.max_cost))
    if is_starved(attempt):
        funded = funded.but(will_pause=event.is_paused)
        return go_on(funded, attempt.state.then if isinstance(attempt.state, Waiting) else Tick())
    is_about_to_spend = attempt.phase == "queued" and isinstance(attempt.next_job, Tick)
    return carry_on(funded) if is_about_to_spend else funded


def _reentered(attempt: Loop, event: Reentered) -> Loop:
    """Its race was resumed. A result stands, and what waits for a decision still does."""
    attempt = attempt.but(budget=attempt.budget.but(max_ticks=event.max_ticks), will_pause=False)
    if isinstance(attempt.state, Paused) or (
        isinstance(attempt.state, Waiting) and attempt.is_over_a_limit
    ):
        return go_on(attempt, attempt.state.then)
    if isinstance(attempt.state, Done) or not (attempt.has_ended or attempt.reason == "stalled"):
        return attempt
    attempt = attempt.but(streaks=Streaks())
    return through_gates(attempt) if attempt.is_proved and not attempt.climb else carry_on(attempt)


def _reported(race: Loop, event: Reported) -> Loop:
    assert race.race
    row, rows = event.row, {row.id: row for row in race.race.rows}
    more = row.spent - (rows[row.id].spent if row.id in rows else 0)
    standings = race.race.but(rows=tuple((rows | {row.id: row}).values()))
    budget = race.budget.but(
        spent=race.budget.spent + more,
        has_gaps=race.budget.has_gaps or row.has_gaps,
        ticks=max((row.ticks for row in standings.present_rows), default=0),
    )
    read = {(message.sender, message.sent_at): message.read_in_tick for message in event.read}
    messages = tuple(
        one.but(read_in_tick=one.read_in_tick or read.get((one.sender, one.sent_at)))
        for one in race.messages
    )
    return race.but(race=standings, budget=budget, messages=messages)


def _round_ended(race: Loop, event: RoundEnded) -> Loop:
    assert race.race
    standings = race.race
    if event.ranks and standings.round == 1:
        standings = standings.but(ranks=event.ranks)
    race = race.but(race=standings)
    if event.leader:
        race = _led_by(race, event.leader)
    assert race.race
    match event.ending:
        case None:
            return race.but(race=race.race.but(round=standings.round + 1))
        case Done():
            assert event.leader
            race = _won_by(race, event.leader)
            return through_gates(race) if race.is_proved else queue(race, Prove())
        case Stopped() as stopped:
            return rest(race, stopped.but(processes_ended=event.processes_ended))
        case ending:
            return rest(race, ending)


def _led_by(race: Loop, attempt: Loop) -> Loop:
    assert race.race
    taken = (
        "checkpoint",
        "check",
        "trend",
        "proof",
        "notes",
        "last_tick",
        "approved",
        "ignored",
        "refused_hosts",
    )
    return race.but(
        race=race.race.but(leader=attempt.id),
        climb=attempt.climb and attempt.climb.but(candidate=None),
        **{name: getattr(attempt, name) for name in taken},
    )


def _won_by(race: Loop, winner: Loop) -> Loop:
    """From here on it is a loop like any other, which has just done what the winner did."""
    assert race.race
    read = {(one.sender, one.sent_at): one.read_in_tick for one in winner.messages}
    budget = race.budget.but(ticks=winner.budget.ticks, expected=winner.budget.expected)
    # What only other attempts have read is still owed a tick, if there is room for one.
    messages = (m.but(read_in_tick=read.get((m.sender, m.sent_at))) for m in race.messages)
    taken = ("round", "seen_trees", "lessons_used", "mishaps", "has_new_mishaps", "check_history")
    return race.but(
        race=race.race.but(is_won=True),
        spec=race.spec.but(agent=winner.spec.agent, model=winner.spec.model),
        budget=budget,
        messages=race.messages if budget.limit_hit else tuple(messages),
        lineage=(),
        **{name: getattr(winner, name) for name in taken},
    )
