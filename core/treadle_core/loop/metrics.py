"""A number to improve, and how a loop has fared with it."""

from decimal import Decimal

from treadle_core.frozen import Frozen
from treadle_core.loop.evidence import Checkpoint, CheckRun, Reading

RUNS_AT_THE_START = 5
# One lucky run must not pass for a gain, so all of these must show it.
RUNS_TO_CONFIRM = 3
PLATEAU = 5


class Metric(Frozen):
    command: str
    minimize: bool
    target: Decimal | None = None

    def gain(self, old: Decimal, new: Decimal) -> Decimal:
        return old - new if self.minimize else new - old

    def is_met_by(self, value: Decimal) -> bool:
        return self.target is not None and self.gain(self.target, value) >= 0


class Candidate(Frozen):
    """Work that has not been measured, and so is not on the branch."""

    checkpoint: Checkpoint
    check: CheckRun | None
    paths: tuple[str, ...]


class Trial(Frozen):
    tick: int
    # None if it was dropped before it could be measured.
    value: Decimal | None
    why_dropped: str | None
    paths: tuple[str, ...]
    # How the loop stood afterwards.
    best: Decimal
    checkpoint: Checkpoint

    @property
    def is_kept(self) -> bool:
        return self.why_dropped is None


class Climb(Frozen):
    metric: Metric
    start: Reading
    # The value of the loop's checkpoint, which only a kept tick replaces.
    best: Decimal
    trials: tuple[Trial, ...] = ()
    candidate: Candidate | None = None
    # What failed in the last tick that was dropped.
    failure: CheckRun | None = None
    # That tick left files which no commit holds, and which going back would not remove.
    has_left_litter: bool = False

    @property
    def noise(self) -> Decimal:
        """A time that has shrunk below the first runs' range could never improve on that."""
        has_shrunk = self.metric.minimize and 0 < self.best < self.start.value / 2
        return min(self.start.noise, self.best / 2) if has_shrunk else self.start.noise

    @property
    def has_improved(self) -> bool:
        return self.metric.gain(self.start.value, self.best) > self.start.noise

    @property
    def has_succeeded(self) -> bool:
        return self.has_improved if self.metric.target is None else self.metric.is_met_by(self.best)
