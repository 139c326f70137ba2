"""A number to improve, and how a loop has fared with it."""

from decimal import Decimal
from typing import Literal, Self

from pydantic import Field

from treadle_core.frozen import Frozen
from treadle_core.loop.evidence import Checkpoint, CheckRun, Proof, Reading
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.notes import Account
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.states import ProofJob
from treadle_core.loop.traits import Traits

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
    title: str | None = None

    @property
    def is_kept(self) -> bool:
        return self.why_dropped is None


class MetricProgress(Frozen):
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
        """A target that was crossed only by noise is not met."""
        if self.metric.target is None:
            return self.has_improved
        is_as_it_began = not any(trial.is_kept for trial in self.trials)
        return (self.has_improved or is_as_it_began) and self.metric.is_met_by(self.best)


class MetricSpec(SpecPart):
    metric: Metric | None = None

    @property
    def commands(self) -> tuple[str, ...]:
        return (self.metric.command,) if self.metric else ()

    def left_to(self, heir: Heir) -> Self:
        return self if heir.has_the_same_goal else self.but(metric=None)


class MetricState(LoopPart):
    progress: MetricProgress | None = Field(None, alias="climb")

    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        if self.progress is None:
            return so_far
        work = self.progress.candidate
        return so_far._replace(
            is_measured=True,
            candidate=work.checkpoint if work else None,
            account=_account(self.progress, loop.lineage),
        )


def _account(progress: MetricProgress, lineage: tuple[int, ...]) -> Account:
    kept = (one for one in progress.trials if one.is_kept and one.tick in lineage)
    titles = [*dict.fromkeys(one.title for one in kept if one.title)]
    gain = f"`{progress.metric.command}` went from {progress.start.value:f} to {progress.best:f}."
    listed = "\n".join(f"- {title}" for title in titles[-20:] if titles[1:])
    return Account(titles[0] if titles else None, f"{gain}\n\n{listed}".strip())


def progress_of(loop: Loop) -> MetricProgress | None:
    return loop[MetricState].progress


def with_progress(loop: Loop, progress: MetricProgress | None) -> Loop:
    return loop.having(MetricState(progress=progress))


class Measure(ProofJob):
    """Proves and measures a tick, to keep it or drop it."""

    kind: Literal["weigh"] = "weigh"


class Measured(Outcome):
    kind: Literal["weighed"] = "weighed"
    proof: Proof
    checkpoint: Checkpoint

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        return (self.checkpoint,)
