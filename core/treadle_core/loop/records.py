"""What a loop remembers of its ticks, of operators' decisions, and of where it came from."""

from treadle_core.frozen import Frozen
from .evidence import Baseline
from .notes import Snapshot
from .outcomes import AgentEnd


class Streaks(Frozen):
    """How many times in a row each kind of bad luck has come up."""

    idle: int = 0
    crashes: int = 0
    interruptions: int = 0
    false_claims: int = 0
    holds: int = 0
    stall_critiques: int = 0
    drops: int = 0


class LastTick(Frozen):
    end: AgentEnd
    output: str
    added_notes: bool


class Approved(Frozen):
    commit: str
    by: str
    # The old tests that it breaks or drops.
    tests: tuple[str, ...] = ()


class Decision(Frozen):
    """An operator has settled what the loop waited for, or has changed its limits."""

    by: str
    # The kind of the event.
    kind: str
    # The answer, or the reason.
    text: str = ""
    # The kind of the wait that it ends.
    about: str | None = None
    has_new_limits: bool = False
    # The loop's turn before it.
    turn: int


class ForkPoint(Frozen):
    """Where a fork branches off."""

    loop: str
    baseline: Baseline
    at: Snapshot
