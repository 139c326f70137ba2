"""Who runs in a race, how each attempt stands, and what passes between them."""

from decimal import Decimal
from typing import Literal, Self

from pydantic import Field

from treadle_core.frozen import Frozen
from treadle_core.loop.events import Event
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.notes import Message
from treadle_core.loop.outcomes import AgentEnd, Outcome
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.states import Ending, QueuedJob
from treadle_core.loop.traits import Standing, Traits

MAX_ENTRANTS = 8
MAX_ROUNDS = 10


class AgentChoice(Frozen):
    agent: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.agent} ({self.model})" if self.model else self.agent


class RacePlan(Frozen):
    entrants: tuple[AgentChoice, ...]
    rounds: int = 1
    # Otherwise the first attempt through the gates wins.
    is_ranked: bool = False
    # Races in format 0004 have this key, and nothing reads it.
    tick_costs: tuple[Decimal, ...] = ()


class AttemptInfo(Frozen):
    """What makes a loop an attempt."""

    round: int
    place: int
    of: int
    # What the attempts of the round before found, and which of them this one goes on from.
    findings: str = ""


class AttemptSummary(Frozen):
    """As much of an attempt as its race shows."""

    id: str
    round: int
    entrant: AgentChoice
    state: str
    reason: str | None
    needs_a_person: bool
    question: str | None
    ticks: int
    spent: Decimal
    # With the running tick's. None if the agent has not said.
    cost: Decimal | None
    has_gaps: bool
    guessed_for: tuple[str, ...] = ()
    is_proved: bool
    failing: int | None
    value: Decimal | None


class Choice(Frozen):
    """Which of several equal attempts was preferred, and why."""

    round: int
    attempt: str | None
    why: str


class Standings(Frozen):
    round: int = 1
    rows: tuple[AttemptSummary, ...] = ()
    # The first round's, from 1, by place. Later attempts start from each other's work.
    ranks: tuple[int, ...] = ()
    choice: Choice | None = None
    # The attempt whose work is on the branch. It has won only if the race `is_won`.
    leader: str | None = None
    is_won: bool = False

    @property
    def present_rows(self) -> list[AttemptSummary]:
        return [row for row in self.rows if row.round == self.round]

    @property
    def foremost(self) -> AttemptSummary | None:
        """The attempt whose state stands for the race's."""
        live = [row for row in self.present_rows if row.state in _LIVELIEST]
        return min(live, key=lambda row: (row.needs_a_person, _LIVELIEST[row.state]), default=None)


_LIVELIEST = {"running": 0, "queued": 1, "waiting": 2, "paused": 3}


class RaceSpec(SpecPart):
    plan: RacePlan | None = Field(None, alias="field")

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(entrant.agent for entrant in self.plan.entrants) if self.plan else ()

    def left_to(self, heir: Heir) -> Self:
        return self.but(plan=None)


class RaceState(LoopPart):
    standings: Standings | None = Field(None, alias="race")
    # For an attempt, whose race is its parent.
    attempt: AttemptInfo | None = Field(None, alias="lane")

    @property
    def rows(self) -> tuple[AttemptSummary, ...]:
        return self.standings.rows if self.standings else ()

    @property
    def present_rows(self) -> list[AttemptSummary]:
        return self.standings.present_rows if self.standings else []

    @property
    def foremost(self) -> AttemptSummary | None:
        return self.standings.foremost if self.standings else None

    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        if self.standings is None:
            return so_far._replace(is_quiet=True) if self.attempt else so_far
        live = sum((row.cost - row.spent for row in self.standings.rows if row.cost), Decimal(0))
        if row := self.standings.foremost:
            reason = row.reason if row.state == "waiting" else None
            so_far = so_far._replace(delegate=Standing(row.state, reason, row.needs_a_person))
        return so_far._replace(spent_elsewhere=live)


def plan_of(race: Loop) -> RacePlan:
    plan = race.spec[RaceSpec].plan
    assert plan
    return plan


def standings_of(race: Loop) -> Standings:
    standings = race[RaceState].standings
    assert standings
    return standings


def with_standings(race: Loop, standings: Standings) -> Loop:
    return race.having(RaceState(standings=standings))


class TiedAttempt(Frozen):
    id: str
    commit: str


class Choose(QueuedJob):
    """A reviewer picks one of a race's equal attempts."""

    kind: Literal["choose"] = "choose"
    contenders: tuple[TiedAttempt, ...]
    role = "reviewer"


class Chosen(Outcome):
    kind: Literal["chosen"] = "chosen"
    ran_an_agent = True
    end: AgentEnd
    attempt: str | None = None
    why: str = ""


class AttemptUpdated(Event):
    """An attempt tells its race how it stands."""

    kind: Literal["reported"] = "reported"
    row: AttemptSummary
    read: tuple[Message, ...]
    is_news = False


class AttemptBudgetChanged(Event):
    """A race gives an attempt a new limit, or tells it what a tick has cost another."""

    kind: Literal["funded"] = "funded"
    max_cost: Decimal
    is_paused: bool = False
    expected: Decimal = Decimal(0)


class AttemptResumed(Event):
    kind: Literal["reentered"] = "reentered"
    max_ticks: int


class Tied(Event):
    kind: Literal["tied"] = "tied"
    contenders: tuple[TiedAttempt, ...]


class RoundEnded(Event):
    kind: Literal["round_ended"] = "round_ended"
    # None if it was cut short, and so says nothing about who is better.
    ranks: tuple[int, ...] | None
    # The best proved attempt of all rounds.
    leader: Loop | None
    # None if another round follows.
    ending: Ending | None
    processes_ended: int
