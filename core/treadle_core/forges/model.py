"""Where a loop's change is sent, what comes back, and how that can fail."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from treadle_core.errors import Refused
from treadle_core.frozen import Frozen


class ShipTarget(Frozen):
    remote: str
    # The branch that the change is meant for.
    base_branch: str
    # As owner/name. None for a remote that is on no forge, which only gets the branch.
    repository: str | None = Field(None, alias="github")
    # A person's branch that is added to, in place of one of Treadle's, and its pull request.
    branch: str | None = None
    pull: int | None = None
    is_draft: bool = False

    forge: ClassVar[str] = "GitHub"


CiResult = Literal["none", "running", "passed", "failed"]


class PullRequest(Frozen):
    number: int
    url: str
    state: Literal["open", "merged", "closed"] = "open"
    # Its last commit, which a person may have added.
    head: str
    # For the commit that Treadle pushed last.
    ci: CiResult = "none"
    is_queued: bool = False
    # Stored before Treadle asks for a place, so that a crash cannot leave one unknown.
    may_be_queued: bool = False
    # Whether the merge is left to one. None before the first poll.
    is_for_a_person: bool | None = None
    # Known only where that is all that keeps Treadle from merging.
    has_changes_requested: bool = False
    # Where a person has aimed it, if that is not where Treadle did.
    other_base: str | None = None

    @property
    def has_asked_the_queue(self) -> bool:
        return self.is_queued or self.may_be_queued

    def out_of_the_queue(self) -> "PullRequest":
        return self.but(is_queued=False, may_be_queued=False)


class Shipment(Frozen):
    # The last commit that Treadle pushed.
    commit: str
    pull_request: PullRequest | None = None
    # False if the pull request had ended before any push. The commit is then its last.
    was_pushed: bool = True


class Feedback(Frozen):
    # The same each time that it is seen, so that it wakes the loop once.
    id: str
    kind: Literal["ci", "conflict", "behind", "comment"]
    title: str
    text: str = ""
    url: str | None = None
    # For a comment on a line: the first of its thread.
    thread: int | None = None

    @property
    def is_for_the_agent(self) -> bool:
        return self.kind in ("ci", "comment")


class ShippedBranch(NamedTuple):
    """As much of a loop as a forge needs."""

    target: ShipTarget
    name: str
    shipment: Shipment | None
    # The ids of the feedback that it has had.
    heard: tuple[str, ...]
    # What people said before this was not said to the loop.
    since: datetime


class Description(NamedTuple):
    """What a forge is told along with a push."""

    title: str
    # Makes the body from the earlier one, which is None for a new pull request.
    body: Callable[[str | None], str]
    # One line on the proof, if there was a check.
    status: str | None
    replies: Sequence[tuple[Feedback, str]]


class ForgeError(Exception):
    """Why shipping cannot go on, and what to do about it."""


class TransientError(ForgeError):
    """It may work later without anyone's help."""


class ForgeRateLimited(TransientError):
    def __init__(self, wait: timedelta) -> None:
        super().__init__("GitHub's rate limit is used up.")
        self.wait = wait


class ForgeRejected(ForgeError):
    """GitHub understood the request, and said no."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class NotMerged(ForgeError):
    """Asking again would not help."""


class NothingPushed(ForgeError):
    """The remote is known not to have the commit."""


class PullIsClosed(Refused):
    pass


class ForeignCommits(NothingPushed):
    def __init__(self, branch: str) -> None:
        super().__init__(
            f"{branch} has commits on the remote that Treadle did not push, so it was left as it "
            "is. If you approve, they are merged in, and the result is proved and reviewed again."
        )
