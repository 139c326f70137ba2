"""What a loop has shipped and heard back, with the jobs and waits of shipping."""

from typing import ClassVar, Literal, Self

from pydantic import AwareDatetime, Field

from treadle_core.forges.model import Feedback, PullRequest, Shipment, ShippedBranch, ShipTarget
from treadle_core.loop.events import Control, Event
from treadle_core.loop.evidence import Checkpoint
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.states import Evidence, GateJob, QueuedJob, Reason
from treadle_core.loop.traits import Traits


class ShippingSpec(SpecPart):
    target: ShipTarget | None = Field(None, alias="ship")
    # The remote's branch that it starts from, in place of the project's own copy.
    start: ShipTarget | None = None
    # For a later `ship`: what its base was called, and whether that would open a pull request.
    base_name: str | None = None
    is_hosted: bool = False

    def left_to(self, heir: Heir) -> Self:
        own = self if heir.is_independent else self.but(start=None)
        return own if heir.gates_of else own.but(target=None)


class ShippingState(LoopPart):
    shipment: Shipment | None = None
    # What the last push brought.
    pushed: Literal["change", "fix", "update", "nothing"] = "change"
    # The tick whose work that was.
    shipped_after: int = 0
    # How the shipped commit was proved.
    evidence: Evidence | None = None
    first_title: str | None = None
    first_summary: str = ""
    # Of the latest fixes that were pushed.
    later_summaries: tuple[str, ...] = ()
    # Commits that the remote's branch has, or may have if a push was cut short.
    on_the_remote: tuple[str, ...] = ()
    # It is there for certain, though what was to follow the push has failed.
    only_pushed: str | None = None
    # Its pull request, if that was merged or closed while a job was under way.
    ended_meanwhile: PullRequest | None = None
    # The newest commit of other people's that it has taken in from there.
    theirs: str | None = None
    # From the pull request: what the agent has yet to deal with, and the ids of all that came.
    feedback: tuple[Feedback, ...] = ()
    feedback_heard: tuple[str, ...] = ()

    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        is_sent_back = so_far.is_sent_back or bool(self.feedback)
        shipped = (self.shipment.commit,) if self.shipment else ()
        return so_far._replace(
            is_published=target_of(loop) is not None,
            is_sent_back=is_sent_back,
            kept_commits=(*shipped, *self.on_the_remote),
        )

    @property
    def pull_request(self) -> PullRequest | None:
        return self.shipment.pull_request if self.shipment else None

    @property
    def pushed_commit(self) -> str | None:
        shipment = self.shipment
        return self.only_pushed or (shipment.commit if shipment and shipment.was_pushed else None)

    @property
    def has_asked_the_queue(self) -> bool:
        return self.pull_request is not None and self.pull_request.has_asked_the_queue

    @property
    def is_merged(self) -> bool:
        return self.pull_request is not None and self.pull_request.state == "merged"


def target_of(loop: Loop) -> ShipTarget | None:
    return loop.spec[ShippingSpec].target


def shipped_branch(loop: Loop) -> ShippedBranch:
    """Not by `loop.branch`, which changes when the operator's own copy is in use."""
    target, state = target_of(loop) or loop.spec[ShippingSpec].start, loop[ShippingState]
    assert target
    name = target.branch or f"treadle/{loop.id}"
    return ShippedBranch(target, name, state.shipment, state.feedback_heard, loop.created_at)


def loop_of_branch(branch: str) -> str | None:
    return branch.removeprefix("treadle/") if branch.startswith("treadle/") else None


class Ship(GateJob):
    kind: Literal["ship"] = "ship"


class MergeUpstream(QueuedJob):
    kind: Literal["refresh"] = "refresh"
    # Otherwise only what others have added to the branch.
    with_the_base: bool = True
    # The agent has dealt with all feedback, and only the push was in the way.
    follows_a_push: bool = False


class CannotShip(Reason):
    kind: Literal["shipping"] = "shipping"
    detail: str
    has_foreign_commits: bool = False


class AwaitingMerge(Reason):
    kind: Literal["pull_request"] = "pull_request"
    needs_a_person = False
    ends_with_a_message = True
    can_be_resumed: ClassVar[bool] = False


class Unresolved(Reason):
    """The agent has answered failed CI or a comment with no change."""

    kind: Literal["ci"] = "ci"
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
    may_have_pushed: bool = True
    # The push itself went through.
    has_pushed: bool = False
    has_foreign_commits: bool = False


class MergedUpstream(Outcome):
    """The remote's newer commits have been merged in."""

    kind: Literal["refreshed"] = "refreshed"
    base: Checkpoint
    checkpoint: Checkpoint
    # Files that were committed with conflict markers in them.
    conflicts: tuple[str, ...] = ()
    taken_in: tuple[str, ...] = ()
    # Where the remote's branch was.
    theirs: str | None = None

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


class ShipRequested(Control):
    """For a loop that was started without `--ship`."""

    kind: Literal["ship"] = "ship"
    target: ShipTarget
