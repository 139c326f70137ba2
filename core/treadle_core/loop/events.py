"""What can happen to any loop."""

from decimal import Decimal
from typing import ClassVar, Literal

from pydantic import AwareDatetime, Field

from treadle_core.frozen import Tagged
from treadle_core.sandbox_level import SandboxLevel
from .budget import Budget, Cost
from .evidence import Outputs
from .notes import Snapshot
from .outcomes import Outcome
from .states import Hold, Progress


class Event(Tagged):
    # One that only freshens what is shown is too common to log, and wakes nobody.
    is_news: ClassVar[bool] = True


class Admitted(Event):
    kind: Literal["admitted"] = "admitted"


class Held(Event):
    kind: Literal["held"] = "held"
    hold: Hold


class Released(Event):
    kind: Literal["released"] = "released"


class Progressed(Event):
    kind: Literal["progressed"] = "progressed"
    job: int
    progress: Progress
    is_news = False


class Finished(Event):
    kind: Literal["finished"] = "finished"
    job: int
    outcome: Outcome
    cost: Cost | None = None
    processes_ended: int = 0
    refused_hosts: tuple[str, ...] = ()
    outputs: Outputs | None = None
    # That which the job had, which may be tighter than the loop's own.
    sandbox: SandboxLevel | None = None
    # For an outcome that does not say so itself.
    interrupted_an_agent: bool = False

    @property
    def is_unpriced(self) -> bool:
        """Whether an agent ran without saying what it cost."""
        return (self.outcome.ran_an_agent or self.interrupted_an_agent) and self.cost is None


class Charged(Event):
    """A job that was given up with its worker turns out to have cost this much more."""

    kind: Literal["charged"] = "charged"
    usd: Decimal


class Reconfigured(Event):
    """The project's `setup` and `copy` as they stand, for a loop that tries its start again."""

    kind: Literal["reconfigured"] = "reconfigured"
    setup: str | None
    copied: tuple[str, ...]


class RuleFailed(Event):
    """The rules raised an error over what follows from another event."""

    kind: Literal["rule_failed"] = "rule_failed"


class Reminded(Event):
    kind: Literal["reminded"] = "reminded"


class Edited(Event):
    kind: Literal["edited"] = "edited"
    source: str
    # None if the message was deleted.
    text: str | None
    without_options: str | None = None


class Control(Event):
    """An operator's request."""

    by: str = Field(min_length=1)
    # For a button: the number of the loop's last job when it was drawn. An older one is refused.
    seen: int | None = None


class Stop(Control):
    kind: Literal["stop"] = "stop"


class Pause(Control):
    kind: Literal["pause"] = "pause"


class Resume(Control):
    kind: Literal["resume"] = "resume"
    max_ticks: int | None = None
    max_cost: Decimal | None = None

    def applied_to(self, budget: Budget) -> Budget:
        ticks, cost = self.max_ticks or budget.max_ticks, self.max_cost or budget.max_cost
        return budget.but(max_ticks=ticks, max_cost=cost)


class Approve(Control):
    kind: Literal["approve"] = "approve"
    # Of the hosts that a loop waits for, the one to allow. None stands for all.
    host: str | None = None


class Reject(Control):
    kind: Literal["reject"] = "reject"
    why: str = ""


class Rewind(Control):
    kind: Literal["rewind"] = "rewind"
    to: Snapshot


class Say(Control):
    kind: Literal["say"] = "say"
    text: str
    # For a reply to a plan that ends in some.
    without_options: str | None = None
    sent_at: AwareDatetime | None = None
    source: str | None = None
    files: tuple[str, ...] = ()
