"""Every situation that a loop can be in."""

from decimal import Decimal
from typing import Annotated, Literal, get_args

from pydantic import AwareDatetime, Field

from treadle_core.frozen import Frozen
from treadle_core.loop.budget import Limit
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import Failed, Obstructed, Resource


class Prepare(Frozen):
    kind: Literal["prepare"] = "prepare"


class Tick(Frozen):
    kind: Literal["tick"] = "tick"


class Prove(Frozen):
    kind: Literal["prove"] = "prove"


class Weigh(Frozen):
    """Proves and measures a metric loop's tick, to keep it or drop it."""

    kind: Literal["weigh"] = "weigh"


class Review(Frozen):
    kind: Literal["review"] = "review"


class Critique(Frozen):
    kind: Literal["critique"] = "critique"


class Contender(Frozen):
    id: str
    commit: str


class Choose(Frozen):
    """A reviewer picks one of a race's equal attempts."""

    kind: Literal["choose"] = "choose"
    contenders: tuple[Contender, ...]


class Ship(Frozen):
    kind: Literal["ship"] = "ship"


class Refresh(Frozen):
    kind: Literal["refresh"] = "refresh"


# These run an agent, and so cost money.
AgentWork = Tick | Review | Critique | Choose
Work = Annotated[Prepare | AgentWork | Prove | Weigh | Ship | Refresh, Field(discriminator="kind")]


class Question(Frozen):
    kind: Literal["question"] = "question"
    text: str
    choices: tuple[str, ...] = ()


class Children(Frozen):
    """It has nothing to do until the loops that it started have ended."""

    kind: Literal["children"] = "children"
    is_proved: bool = False


class Approval(Frozen):
    kind: Literal["approval"] = "approval"


class DoubtfulCheck(Frozen):
    """The first check ran no test, or failed for want of something that the sandbox lacks."""

    kind: Literal["baseline"] = "baseline"
    obstacle: Obstructed | None = None


class RefusedHosts(Frozen):
    kind: Literal["network"] = "network"
    obstacle: Obstructed


class Stalled(Frozen):
    kind: Literal["stalled"] = "stalled"


class Objection(Frozen):
    """The reviewers did not accept, and only an operator can clear that."""

    kind: Literal["review"] = "review"
    why: Literal["rejected", "rounds", "no_verdict"]


class CannotShip(Frozen):
    kind: Literal["shipping"] = "shipping"
    detail: str
    has_foreign_commits: bool = False


class OnGitHub(Frozen):
    kind: Literal["pull_request"] = "pull_request"


class Hold(Frozen):
    """A job that must wait: until a set time, for the halt to be lifted, or for a higher limit."""

    kind: Literal["rate_limit", "outage", "remote", "budget", "halted", Resource]
    until: AwareDatetime | None = None
    detail: str = ""


Reason = Annotated[
    Question
    | Children
    | Approval
    | DoubtfulCheck
    | RefusedHosts
    | Stalled
    | Objection
    | CannotShip
    | OnGitHub
    | Hold,
    Field(discriminator="kind"),
]


class Waiting(Frozen):
    kind: Literal["waiting"] = "waiting"
    reason: Reason
    then: Work = Tick()


class Paused(Frozen):
    kind: Literal["paused"] = "paused"
    then: Work = Tick()


Evidence = Literal[
    "verified", "measured", "still_passes", "agents_word", "reviewed", "nothing_to_do"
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
Rest = Annotated[Waiting | Paused | Ending, Field(discriminator="kind")]


class HandOver(Frozen):
    """Puts the branch where people can get it, so that it is there when the loop comes to rest."""

    kind: Literal["hand_over"] = "hand_over"
    then: Rest


class GoBack(Frozen):
    """Brings back an earlier tick's code as a new commit, so that nothing after it is lost."""

    kind: Literal["go_back"] = "go_back"
    to: Snapshot


class Reflect(Frozen):
    """Draws lessons from a loop. It takes no slot, and nothing that it does changes the ending."""

    kind: Literal["reflect"] = "reflect"
    then: Rest


# These take moments and cost nothing, so they need no slot and are never cut short.
Errand = HandOver | GoBack
Job = Annotated[
    Prepare | AgentWork | Prove | Weigh | Ship | Refresh | Reflect | Errand,
    Field(discriminator="kind"),
]


def kinds_of(jobs: object) -> frozenset[str]:
    return frozenset(job.model_fields["kind"].default for job in get_args(jobs))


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
    job: Work


class Running(Frozen):
    kind: Literal["running"] = "running"
    job: Job
    progress: Progress = Progress()
    # What an operator wants in place of the rest of this job.
    cut_for: Stopped | Hold | GoBack | None = None


class Racing(Frozen):
    """Its attempts do the work. To the outside it has the state of the liveliest of them."""

    kind: Literal["racing"] = "racing"
    cut_for: Stopped | None = None


State = Annotated[
    Queued | Running | Racing | Waiting | Paused | Ending, Field(discriminator="kind")
]
