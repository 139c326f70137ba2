"""Who runs in a race, and how each attempt stands."""

from decimal import Decimal

from treadle_core.frozen import Frozen

MAX_ENTRANTS = 8
MAX_ROUNDS = 10
_MARK = "-"


class Entrant(Frozen):
    agent: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{self.agent} ({self.model})" if self.model else self.agent


class Field(Frozen):
    entrants: tuple[Entrant, ...]
    rounds: int = 1
    # Otherwise the first attempt through the gates wins.
    is_ranked: bool = False
    # For each entrant that reports its cost only afterwards: what a tick of it last cost.
    tick_costs: tuple[Decimal, ...] = ()


class Lane(Frozen):
    """What makes a loop an attempt."""

    round: int
    place: int
    of: int
    # What the attempts of the round before found, and which of them this one goes on from.
    findings: str = ""


class Row(Frozen):
    """As much of an attempt as its race shows."""

    id: str
    round: int
    entrant: Entrant
    state: str
    reason: str | None
    needs_a_person: bool
    question: str | None
    ticks: int
    spent: Decimal
    # With the running tick's. None if the agent has not said.
    cost: Decimal | None
    has_gaps: bool
    is_proved: bool
    failing: int | None
    value: Decimal | None


class Choice(Frozen):
    """Which of several equal attempts was preferred, and why."""

    round: int
    attempt: str | None
    why: str


class Race(Frozen):
    round: int = 1
    rows: tuple[Row, ...] = ()
    # The first round's, from 1, by place. Later attempts start from each other's work.
    ranks: tuple[int, ...] = ()
    choice: Choice | None = None
    # The attempt whose work is on the branch. It has won only if the race `is_won`.
    leader: str | None = None
    is_won: bool = False

    @property
    def present_rows(self) -> list[Row]:
        return [row for row in self.rows if row.round == self.round]

    @property
    def foremost(self) -> Row | None:
        """The attempt whose state stands for the race's."""
        live = [row for row in self.present_rows if row.state in _LIVELIEST]
        return min(live, key=lambda row: (row.needs_a_person, _LIVELIEST[row.state]), default=None)


_LIVELIEST = {"running": 0, "queued": 1, "waiting": 2, "paused": 3}


def attempt_id(race_id: str, number: int) -> str:
    return f"{race_id}{_MARK}{number}"


def root_id(loop_id: str) -> str:
    """An attempt's race, or else the loop itself."""
    return loop_id.partition(_MARK)[0]
