"""How an agent's run, and each kind of job, can come out."""

from typing import Annotated, ClassVar, Literal

from pydantic import AwareDatetime, Field

from treadle_core.frozen import Frozen, Tagged
from .evidence import Baseline, Checkpoint, CheckRun, Delivery, IgnoredFiles, Proof, StepsRun
from .notes import Notes

Cause = Literal[
    "repository",
    "setup",
    "check",
    "metric",
    "audit",
    "credentials",
    "agent",
    "interrupted",
    "handover",
    "internal",
    "sandbox",
]

Resource = Literal["memory", "disk", "processes"]


class Outcome(Tagged):
    """How a job came out."""

    ran_an_agent: ClassVar[bool] = False

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        """Those that a loop may go on from."""
        return ()


class Returned(Frozen):
    kind: Literal["returned"] = "returned"


class Crashed(Frozen):
    kind: Literal["crashed"] = "crashed"
    detail: str


class TimedOut(Frozen):
    kind: Literal["timed_out"] = "timed_out"


class Interrupted(Outcome):
    kind: Literal["interrupted"] = "interrupted"


class OutOfMoney(Frozen):
    kind: Literal["out_of_money"] = "out_of_money"
    daily: bool


class RateLimited(Frozen):
    kind: Literal["rate_limited"] = "rate_limited"
    until: AwareDatetime


class Outage(Frozen):
    kind: Literal["outage"] = "outage"
    detail: str


class OverLimit(Outcome):
    """Its programs were killed for using more than a loop may."""

    kind: Literal["over_limit"] = "over_limit"
    limit: Resource
    used: int
    allowed: int
    # The machine's disk is nearly full, whatever the loop has used of it.
    is_the_machines: bool = False


FULL_DISK = OverLimit(limit="disk", used=0, allowed=0, is_the_machines=True)


class Failed(Outcome):
    """Something that trying again would not cure. It ends the job, and with it the loop."""

    kind: Literal["failed"] = "failed"
    cause: Cause
    detail: str
    output: str = ""


AgentEnd = Annotated[
    Returned
    | Crashed
    | TimedOut
    | Interrupted
    | OutOfMoney
    | RateLimited
    | Outage
    | OverLimit
    | Failed,
    Field(discriminator="kind"),
]


class Prepared(Outcome):
    kind: Literal["prepared"] = "prepared"
    baseline: Baseline
    # The change that the loop starts with: one to inspect, or a plan's acceptance tests.
    given: Checkpoint | None = None
    # Where it has a plan: how the steps and the check do on that.
    steps: StepsRun | None = None
    check_of_given: CheckRun | None = None
    # The hosts that set-up reached, which the project's later set-ups may reach too.
    setup_hosts: tuple[str, ...] = ()

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        return self.baseline.start, self.given


class Obstructed(Outcome):
    """The first set-up or check failed, and the fault seems to lie with the sandbox."""

    kind: Literal["obstructed"] = "obstructed"
    run: CheckRun
    # The hosts that it was refused, or else what it lacked.
    hosts: tuple[str, ...] = ()
    detail: str = ""


class Ticked(Outcome):
    kind: Literal["ticked"] = "ticked"
    end: AgentEnd
    checkpoint: Checkpoint
    notes: Notes
    check: CheckRun | None = None
    steps: StepsRun | None = None
    # The acceptance tests that the agent had changed.
    put_back: tuple[str, ...] = ()
    output: str = ""
    # The numbers of the messages that reached the agent.
    messages_read: tuple[int, ...] = ()
    lessons_used: tuple[str, ...] = ()
    breaches: tuple[str, ...] = ()
    # Where ticks are measured: some of the paths in which the work differs from the best so far.
    changed: tuple[str, ...] = ()
    # None where it is as it was.
    ignored: IgnoredFiles | None = None
    ran_an_agent = True

    @property
    def leaves_the_check_to_the_proof(self) -> bool:
        return self.check is None and self.notes.status == "done"

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        return (self.checkpoint,)


class Proved(Outcome):
    kind: Literal["proved"] = "proved"
    proof: Proof
    # The commit that was proved in place of the loop's, with the same files.
    rewritten: Checkpoint | None = None

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        return self.rewritten, self.proof.protected.undone if self.proof.protected else None


class HandedOver(Outcome):
    kind: Literal["handed_over"] = "handed_over"
    delivery: Delivery
    rewritten: Checkpoint | None = None

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        return (self.rewritten,)


class WentBack(Outcome):
    kind: Literal["went_back"] = "went_back"
    checkpoint: Checkpoint

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        return (self.checkpoint,)
