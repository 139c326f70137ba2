"""How an agent's run, and each kind of job, can come out."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from treadle_core.frozen import Frozen
from treadle_core.learning.knowledge import Draft
from treadle_core.loop.evidence import Baseline, Checkpoint, CheckRun, Delivery, IgnoredFiles, Proof
from treadle_core.loop.notes import Notes
from treadle_core.loop.shipments import Shipment
from treadle_core.loop.verdicts import Advice, Verdict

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


class Returned(Frozen):
    kind: Literal["returned"] = "returned"


class Crashed(Frozen):
    kind: Literal["crashed"] = "crashed"
    detail: str


class TimedOut(Frozen):
    kind: Literal["timed_out"] = "timed_out"


class Interrupted(Frozen):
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


class OverLimit(Frozen):
    """Its programs were killed for using more than a loop may."""

    kind: Literal["over_limit"] = "over_limit"
    limit: Resource
    used: int
    allowed: int


class Failed(Frozen):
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


class Prepared(Frozen):
    kind: Literal["prepared"] = "prepared"
    baseline: Baseline
    # The change to be reviewed, for a loop that makes none of its own.
    given: Checkpoint | None = None
    # The hosts that set-up reached, which the project's later set-ups may reach too.
    setup_hosts: tuple[str, ...] = ()


class Obstructed(Frozen):
    """The first set-up or check failed, and the fault seems to lie with the sandbox."""

    kind: Literal["obstructed"] = "obstructed"
    run: CheckRun
    # The hosts that it was refused, or else what it lacked.
    hosts: tuple[str, ...] = ()
    detail: str = ""


class NothingToDo(Frozen):
    """The check passes already. The loop's files have been cleared away."""

    kind: Literal["nothing_to_do"] = "nothing_to_do"


class Ticked(Frozen):
    kind: Literal["ticked"] = "ticked"
    end: AgentEnd
    checkpoint: Checkpoint
    notes: Notes
    check: CheckRun | None = None
    output: str = ""
    # The numbers of the messages that reached the agent.
    messages_read: tuple[int, ...] = ()
    lessons_used: tuple[str, ...] = ()
    breaches: tuple[str, ...] = ()
    # For a metric loop: some of the paths in which the work differs from the best so far.
    changed: tuple[str, ...] = ()
    # None where it is as it was.
    ignored: IgnoredFiles | None = None

    @property
    def is_worth_weighing(self) -> bool:
        is_sound = not (self.breaches or self.checkpoint.left_out)
        return bool(self.changed) and is_sound and (self.check is None or self.check.passed)


class Proved(Frozen):
    kind: Literal["proved"] = "proved"
    proof: Proof


class Weighed(Frozen):
    kind: Literal["weighed"] = "weighed"
    proof: Proof
    checkpoint: Checkpoint


class HandedOver(Frozen):
    kind: Literal["handed_over"] = "handed_over"
    delivery: Delivery


class WentBack(Frozen):
    kind: Literal["went_back"] = "went_back"
    checkpoint: Checkpoint


class Reviewed(Frozen):
    kind: Literal["reviewed"] = "reviewed"
    end: AgentEnd
    verdict: Verdict | None = None
    # Why there is no verdict.
    trouble: str = ""


class Advised(Frozen):
    kind: Literal["advised"] = "advised"
    end: AgentEnd
    advice: Advice


class Chosen(Frozen):
    kind: Literal["chosen"] = "chosen"
    end: AgentEnd
    attempt: str | None = None
    why: str = ""


class Reflected(Frozen):
    kind: Literal["reflected"] = "reflected"
    drafts: tuple[Draft, ...] = ()


class Shipped(Frozen):
    kind: Literal["shipped"] = "shipped"
    shipment: Shipment


class NotShipped(Frozen):
    kind: Literal["not_shipped"] = "not_shipped"
    detail: str
    # Set when it may work later without anyone's help.
    retry_at: AwareDatetime | None = None
    has_foreign_commits: bool = False


class Refreshed(Frozen):
    """The remote's newer commits have been merged in."""

    kind: Literal["refreshed"] = "refreshed"
    base: Checkpoint
    checkpoint: Checkpoint
    # Files that were committed with conflict markers in them.
    conflicts: tuple[str, ...] = ()


Outcome = Annotated[
    Prepared
    | Obstructed
    | OverLimit
    | NothingToDo
    | Ticked
    | Proved
    | Weighed
    | Reviewed
    | Advised
    | Chosen
    | Reflected
    | Shipped
    | NotShipped
    | Refreshed
    | HandedOver
    | WentBack
    | Interrupted
    | Failed,
    Field(discriminator="kind"),
]


def commits_of(outcome: Outcome) -> list[str]:
    """Those that a loop may go on from."""
    found: list[Checkpoint | None] = []
    match outcome:
        case Prepared(baseline=baseline, given=given):
            found = [baseline.start, given]
        case Ticked() | Weighed() | WentBack():
            found = [outcome.checkpoint]
        case Refreshed():
            found = [outcome.base, outcome.checkpoint]
        case Proved(proof=proof) if proof.protected:
            found = [proof.protected.undone]
    return [checkpoint.commit for checkpoint in found if checkpoint]
