"""Where a loop's change is sent, what comes back, and how that can fail."""

from datetime import timedelta
from typing import ClassVar, Literal, NamedTuple

from pydantic import Field

from treadle_core.frozen import Frozen


class ShipTarget(Frozen):
    remote: str
    # The branch that the change is meant for.
    base_branch: str
    # As owner/name. None for a remote that is on no forge, which only gets the branch.
    repository: str | None = Field(None, alias="github")
    forge: ClassVar[str] = "GitHub"


class PullRequest(Frozen):
    number: int
    url: str
    state: Literal["open", "merged", "closed"] = "open"
    # Its last commit, which a person may have added.
    head: str


class Shipment(Frozen):
    # The last commit that Treadle pushed.
    commit: str
    pull_request: PullRequest | None = None


class Feedback(Frozen):
    # The same each time that it is seen, so that it wakes the loop once.
    id: str
    kind: Literal["ci", "conflict", "comment"]
    title: str
    text: str = ""
    url: str | None = None


class ShippedBranch(NamedTuple):
    """As much of a loop as a forge needs."""

    target: ShipTarget
    name: str
    shipment: Shipment | None
    # The ids of the feedback that it has had.
    heard: tuple[str, ...]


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


class ForeignCommits(ForgeError):
    def __init__(self, branch: str) -> None:
        super().__init__(
            f"{branch} has commits on the remote that Treadle did not push, so it was left as it "
            "is. Approve to merge them in. The result then passes the gates again."
        )
