"""Where a loop's change is sent, and what comes back."""

from typing import Literal

from treadle_core.frozen import Frozen


class Target(Frozen):
    remote: str
    # The branch that the change is meant for.
    base_branch: str
    # As owner/name. None for a remote that is not GitHub, which only gets the branch.
    github: str | None = None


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
