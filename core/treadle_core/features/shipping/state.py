"""What a loop has shipped and heard back, with the jobs and waits of shipping."""

from typing import ClassVar, Literal, Self

from pydantic import AwareDatetime, Field

from treadle_core.forges.model import Feedback, PullRequest, Shipment, ShippedBranch, ShipTarget
from treadle_core.loop.events import Event
from treadle_core.loop.evidence import Checkpoint
from treadle_core.loop.model import Loop, LoopPart, Traits
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.states import GateJob, QueuedJob, Reason


class ShippingSpec(SpecPart):
    target: ShipTarget | None = Field(None, alias="ship")

    def left_to(self, heir: Heir) -> Self:
        return self if heir.gates_of else self.but(target=None)


class ShippingState(LoopPart):
    shipment: Shipment | None = None
    # The tick whose work that was.
    shipped_after: int = 0
    # From the pull request: what the agent has yet to deal with, and the ids of all that came.
    feedback: tuple[Feedback, ...] = ()
    feedback_heard: tuple[str, ...] = ()

    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        is_sent_back = so_far.is_sent_back or bool(self.feedback)
        return so_far._replace(is_published=target_of(loop) is not None, is_sent_back=is_sent_back)

    @property
    def pull_request(self) -> PullRequest | None:
        return self.shipment.pull_request if self.shipment else None

    @property
    def is_merged(self) -> bool:
        return self.pull_request is not None and self.pull_request.state == "merged"


def target_of(loop: Loop) -> ShipTarget | None:
    return loop.spec[ShippingSpec].target


def shipped_branch(loop: Loop) -> ShippedBranch:
    """Not by `loop.branch`, which changes when the operator's own copy is in use."""
    target, state = target_of(loop), loop[ShippingState]
    assert target
    return ShippedBranch(target, f"treadle/{loop.id}", state.shipment, state.feedback_heard)


def loop_of_branch(branch: str) -> str | None:
    return branch.removeprefix("treadle/") if branch.startswith("treadle/") else None


class Ship(GateJob):
    kind: Literal["ship"] = "ship"


class MergeUpstream(QueuedJob):
    kind: Literal["refresh"] = "refresh"


class CannotShip(Reason):
    kind: Literal["shipping"] = "shipping"
    detail: str
    has_foreign_commits: bool = False


class AwaitingMerge(Reason):
    kind: Literal["pull_request"] = "pull_request"
    needs_a_person = False
    ends_with_a_message = True
    can_be_resumed: ClassVar[bool] = False


class Shipped(Outcome):
    kind: Literal["shipped"] = "shipped"
    shipment: Shipment


class NotShipped(Outcome):
    kind: Literal["not_shipped"] = "not_shipped"
    detail: str
    # Set when it may work later without anyone's help.
    retry_at: AwareDatetime | None = None
    has_foreign_commits: bool = False


class MergedUpstream(Outcome):
    """The remote's newer commits have been merged in."""

    kind: Literal["refreshed"] = "refreshed"
    base: Checkpoint
    checkpoint: Checkpoint
    # Files that were committed with conflict markers in them.
    conflicts: tuple[str, ...] = ()

    @property
    def checkpoints(self) -> tuple[Checkpoint | None, ...]:
        return self.base, self.checkpoint


class PullRequestPolled(Event):
    """How the pull request stands, for the commit that was shipped."""

    kind: Literal["followed"] = "followed"
    commit: str
    pull_request: PullRequest
    feedback: tuple[Feedback, ...] = ()


class PollingFailed(Event):
    kind: Literal["lost_track"] = "lost_track"
    detail: str
