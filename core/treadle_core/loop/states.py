"""The states that a loop can be in, with the jobs and the reasons to wait that every loop has."""

from datetime import timedelta
from decimal import Decimal
from typing import Annotated, ClassVar, Literal

from pydantic import AwareDatetime, Field

from treadle_core.frozen import Frozen, Tagged
from .budget import Limit
from .notes import Snapshot
from .outcomes import Failed, Obstructed, Resource

Role = Literal["worker", "assistant", "critic", "reviewer", "reflector"]
# They may have an agent and a model of their own.
JUDGES = ("critic", "reviewer", "reflector")


class Job(Tagged):
    """Work that runs in a job process."""

    # The part that an agent plays in it, if any. Only then does it cost money.
    role: ClassVar[Role | None] = None
    # For its agent, if that is to have less time than for a tick.
    time_limit: ClassVar[timedelta] = timedelta.max
    has_team_tools: ClassVar[bool] = False
    # A person is waiting for it, so it queues only behind its like.
    is_interactive: ClassVar[bool] = False

    def allowance(self, left: Decimal) -> Decimal:
        """How much it may spend of what the loop has left."""
        return left


class QueuedJob(Job):
    """It waits for a slot."""

    # Whether it is of no use unless the budget has room for a tick.
    needs_a_tick: ClassVar[bool] = False


class ProofJob(QueuedJob):
    """It costs nothing and may end the loop, so a pause lets it through."""


class GateJob(QueuedJob):
    """After any wait, the loop goes through its gates again before it is taken up."""


class InstantJob(Job):
    """It takes moments and costs nothing, so it needs no slot and is never cut short."""


class Prepare(QueuedJob):
    kind: Literal["prepare"] = "prepare"
    needs_a_tick = True


class Tick(QueuedJob):
    kind: Literal["tick"] = "tick"
    role = "worker"
    needs_a_tick = has_team_tools = True


class Prove(ProofJob):
    kind: Literal["prove"] = "prove"


class Reason(Tagged):
    """Why a loop waits."""

    needs_a_person: ClassVar[bool] = True
    ends_with_a_message: ClassVar[bool] = False
    # Whether it is posted even for a loop that has no card.
    is_always_posted: ClassVar[bool] = False

    @property
    def can_be_resumed(self) -> bool:
        return True


class Question(Reason):
    kind: Literal["question"] = "question"
    text: str
    choices: tuple[str, ...] = ()
    # Messages up to this one were written before it was asked, and so do not answer it.
    after_message: int = 0
    ends_with_a_message = is_always_posted = True
    can_be_resumed: ClassVar[bool] = False


class DoubtfulCheck(Reason):
    """The first check ran no test, or failed for want of something that the sandbox lacks."""

    kind: Literal["baseline"] = "baseline"
    obstacle: Obstructed | None = None


class RefusedHosts(Reason):
    kind: Literal["network"] = "network"
    obstacle: Obstructed


class Stalled(Reason):
    kind: Literal["stalled"] = "stalled"
    ends_with_a_message = is_always_posted = True


class Hold(Reason):
    """A job must wait: until a set time, for the halt to be lifted, or for a higher limit."""

    until: AwareDatetime | None = None
    detail: str = ""


class RateLimitHold(Hold):
    kind: Literal["rate_limit"] = "rate_limit"


class OutageHold(Hold):
    kind: Literal["outage"] = "outage"


class RemoteHold(Hold):
    kind: Literal["remote"] = "remote"


class BudgetHold(Hold):
    kind: Literal["budget"] = "budget"


class HaltHold(Hold):
    """Its detail says who halted."""

    kind: Literal["halted"] = "halted"
    can_be_resumed: ClassVar[bool] = False


class ResourceHold(Hold):
    kind: Resource
    is_always_posted = True


class Waiting(Frozen):
    kind: Literal["waiting"] = "waiting"
    reason: Reason
    then: QueuedJob = Tick()


class Paused(Frozen):
    kind: Literal["paused"] = "paused"
    then: QueuedJob = Tick()


Evidence = Literal[
    "verified",
    "measured",
    "still_passes",
    # The check was red, and passes only by chance, or only with changed tests or settings.
    "flaky",
    "rewritten",
    "agents_word",
    "reviewed",
    "nothing_to_do",
    "answered",
]


class Done(Frozen):
    kind: Literal["done"] = "done"
    evidence: Evidence


class Stopped(Frozen):
    kind: Literal["stopped"] = "stopped"
    by: str
    processes_ended: int = 0


class Exhausted(Frozen):
    kind: Literal["exhausted"] = "exhausted"
    limit: Limit | Literal["plateau"]


Ending = Done | Stopped | Exhausted | Failed
IdleState = Annotated[Waiting | Paused | Ending, Field(discriminator="kind")]


class HandOver(InstantJob):
    """Puts the branch where people can get it, so that it is there when the loop comes to rest."""

    kind: Literal["hand_over"] = "hand_over"
    then: IdleState


class GoBack(InstantJob):
    """Brings back an earlier tick's code as a new commit, so that nothing after it is lost."""

    kind: Literal["go_back"] = "go_back"
    to: Snapshot


class ClosingJob(Job):
    """It runs before an ending. It takes no slot, and nothing that it does changes the ending."""

    then: IdleState


Stage = Literal[
    "starting", "checkout", "setup", "agent", "checkpoint", "check", "hidden_check", "metric"
]


class Progress(Frozen):
    stage: Stage = "starting"
    activity: str = ""
    # None while an agent works that has not said what it costs.
    spent: Decimal | None = Decimal(0)
    # On a worker: how many requests the model has been asked, and what the open ones may cost.
    requests: int = 0
    in_flight: Decimal = Decimal(0)


class Queued(Frozen):
    kind: Literal["queued"] = "queued"
    job: QueuedJob


class Running(Frozen):
    kind: Literal["running"] = "running"
    job: Job
    progress: Progress = Progress()
    # What an operator wants in place of the rest of this job.
    cut_for: Stopped | Hold | GoBack | None = None


class Delegated(Frozen):
    """Other loops do its work, and to the outside it has the state of one of them."""

    kind: Literal["racing"] = "racing"
    cut_for: Stopped | None = None


State = Annotated[
    Queued | Running | Delegated | Waiting | Paused | Ending, Field(discriminator="kind")
]
