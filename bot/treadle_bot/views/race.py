"""A race's attempts, a row each."""

from collections.abc import Iterator
from typing import get_args

from treadle_core.features.metric.state import progress_of
from treadle_core.features.race.state import (
    AttemptSummary,
    Choose,
    Chosen,
    RaceSpec,
    RaceState,
    Standings,
    standings_of,
)
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Resource
from treadle_core.loop.states import HaltHold
from treadle_core.store.reader import JobRecord
from treadle_core.text import head, one_line
from treadle_core.units import count, number, usd
from .hooks import ARROWS, ASLEEP, HAND, PAUSE_SIGN, Status, cost_of, describe_job, describe_outcome
from .parts import Aside, Chart, Code, Line, Part, Quote, Series, Strong, marked_up

_STATES = {
    "queued": ("⏳", "queued"),
    "running": ("🔄", "running"),
    "waiting": ("💤", "waiting"),
    "paused": ("⏸️", "paused"),
    "done": ("✅", "proved"),
    "stopped": ("🛑", "stopped"),
    "exhausted": ("🏁", "out of money"),
    "failed": ("❌", "failed"),
}
_REASONS = {
    "question": "has a question",
    "approval": "needs approval",
    "review": "needs a decision",
    "stalled": "stalled",
    "rate_limit": "rate-limited",
    "halted": "halted",
    **{limit: f"held at the limit on {limit}" for limit in get_args(Resource)},
    "ticks": "out of ticks",
    "plateau": "plateau",
}


def rows(loop: Loop) -> Iterator[Part]:
    """The present round, and the leader if it is from an earlier one."""
    race, plan = loop[RaceState].standings, loop.spec[RaceSpec].plan
    if race is None or plan is None:
        return
    if plan.rounds > 1:
        yield Line(Strong(f"Round {race.round} of {plan.rounds}"))
    for row in race.rows:
        if row.round == race.round or row.id == race.leader:
            yield _row_line(row, race)
    yield from questions(loop)


def questions(loop: Loop) -> Iterator[Part]:
    for row in loop[RaceState].present_rows:
        if row.question:
            yield Quote(f"{row.id} asks: {head(row.question, 300)}")


def outcome(loop: Loop) -> Iterator[Part]:
    if (race := loop[RaceState].standings) is None or not race.rows:
        return
    leader = next((row for row in race.rows if row.id == race.leader), None)
    if leader is None:
        yield Line("No attempt was proved, so the branch has no change.")
        first = race.rows[0].id
        yield marked_up(f"Each one's work is kept: try `diff {first}` or `fork {first}`.")
        return
    title = "Winner" if race.is_won else "Best so far"
    yield Line(Strong(title), "  ", Code(leader.id), f" · {one_line(str(leader.entrant), 80)}")
    if race.choice and race.choice.attempt in (leader.id, None):
        yield Aside((f"Among equals: {one_line(race.choice.why, 300)}",))


def effort(loop: Loop) -> str:
    """A race that is won counts on from its winner's ticks."""
    if (race := loop[RaceState].standings) is None:
        return count(loop.budget.ticks, "tick")
    won = race.leader if race.is_won else None
    ticks = sum(loop.budget.ticks if row.id == won else row.ticks for row in race.rows)
    return f"{count(ticks, 'tick')} in {count(len(race.rows), 'attempt')}"


def chart(loop: Loop) -> Chart | None:
    """Ticks of different attempts are not in one line, so this is by attempt."""
    race, progress = loop[RaceState].standings, progress_of(loop)
    if race is None or progress is None or not race.rows:
        return None
    values = [(n, float(r.value), r.id) for n, r in enumerate(race.rows) if r.value is not None]
    target = progress.metric.target
    series = (
        Series("Start", "steps", tuple((n, float(progress.start.value)) for n, _, _ in values)),
        Series("On the branch", "dots", tuple((n, v) for n, v, i in values if i == race.leader)),
        Series("Others", "crosses", tuple((n, v) for n, v, i in values if i != race.leader)),
        Series("Target", "level", () if target is None else ((0, float(target)),)),
    )
    return Chart(
        f"Race {loop.id}: each attempt's best",
        "Attempt",
        f"Metric ({'lower' if progress.metric.minimize else 'higher'} is better)",
        series,
        f"{loop.id}-attempts.png",
        tuple(f"{n}\n{head(row.entrant.agent, 9)}" for n, row in enumerate(race.rows, 1)),
    )


def _row_line(row: AttemptSummary, race: Standings) -> Line:
    icon, state = _STATES[row.state]
    if row.needs_a_person and row.state == "waiting":
        icon = "✋"
    if row.id == race.leader:
        icon, state = ("🏆", "won") if race.is_won else ("⭐", "best so far")
    elif row.reason in _REASONS:
        state = _REASONS[row.reason]
    facts = (
        one_line(str(row.entrant), 60),
        state,
        count(row.ticks, "tick"),
        "cost unknown" if row.cost is None else "at least " * row.has_gaps + usd(row.cost),
        row.value is not None and f"metric {number(row.value)}",
        f"{row.failing} failing" if row.failing else None,
    )
    return Line(f"{icon} ", Code(row.id), " ", " · ".join(fact for fact in facts if fact))


def status(loop: Loop) -> Status:
    if loop.is_stopping:
        return Status(ARROWS, "Stopping", "ending its attempts")
    if loop.phase == "paused":
        return Status(PAUSE_SIGN, "Paused", "nothing is spent meanwhile")
    if loop.waits_for(HaltHold):
        return Status(ASLEEP, "Waiting", "Treadle is halted")
    if loop.needs_a_person:
        return Status(HAND, "Needs you", "no attempt can go on by itself")
    if loop.is_at_rest:
        return Status(ASLEEP, "Waiting", "its attempts go on by themselves")
    live = sum(row.state in ("queued", "running") for row in standings_of(loop).present_rows)
    return Status(
        ARROWS, "Racing", f"{count(live, 'attempt')} under way" if live else "getting ready"
    )


@describe_job.register
def _(job: Choose, loop: Loop) -> tuple[str, str]:
    return "Racing", "a reviewer is choosing between equals"


@describe_outcome.register
def _(outcome: Chosen, record: JobRecord, loop: Loop) -> str:
    said = f"{outcome.attempt}: {one_line(outcome.why, 200)}" if outcome.attempt else "none made"
    return f"Choice between equals · {said} · {cost_of(record)}"
