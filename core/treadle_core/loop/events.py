"""Everything that can happen to a loop."""

from decimal import Decimal
from typing import Literal

from pydantic import AwareDatetime, Field

from treadle_core.frozen import Frozen
from treadle_core.loop.budget import Cost
from treadle_core.loop.model import Child, Loop
from treadle_core.loop.notes import Message, Snapshot
from treadle_core.loop.outcomes import Advised, Chosen, Outcome, Reflected, Reviewed, Ticked
from treadle_core.loop.race.field import Row
from treadle_core.loop.shipments import Feedback, PullRequest
from treadle_core.loop.states import Contender, Ending, Hold, Progress


class Admitted(Frozen):
    kind: Literal["admitted"] = "admitted"


class Held(Frozen):
    kind: Literal["held"] = "held"
    hold: Hold


class Released(Frozen):
    kind: Literal["released"] = "released"


class Progressed(Frozen):
    kind: Literal["progressed"] = "progressed"
    job: int
    progress: Progress


class Finished(Frozen):
    kind: Literal["finished"] = "finished"
    job: int
    outcome: Outcome
    cost: Cost | None = None
    processes_ended: int = 0
    refused_hosts: tuple[str, ...] = ()

    @property
    def is_unpriced(self) -> bool:
        """Whether an agent ran without saying what it cost."""
        ran = isinstance(self.outcome, Ticked | Reviewed | Advised | Chosen | Reflected)
        return ran and self.cost is None


class Charged(Frozen):
    """A job that was given up with its worker turns out to have cost this much more."""

    kind: Literal["charged"] = "charged"
    usd: Decimal


class Reconfigured(Frozen):
    """The project's `setup` and `copy` as they stand, for a loop that tries its start again."""

    kind: Literal["reconfigured"] = "reconfigured"
    setup: str | None
    copied: tuple[str, ...]


class Reminded(Frozen):
    kind: Literal["reminded"] = "reminded"


class ChildStarted(Frozen):
    kind: Literal["child_started"] = "child_started"
    child: Child


class ChildEnded(Frozen):
    kind: Literal["child_ended"] = "child_ended"
    id: str
    spent: Decimal
    report: str


class Reported(Frozen):
    """An attempt tells its race how it stands."""

    kind: Literal["reported"] = "reported"
    row: Row
    read: tuple[Message, ...]


class Funded(Frozen):
    """A race gives an attempt a new limit."""

    kind: Literal["funded"] = "funded"
    max_cost: Decimal
    is_paused: bool = False


class Reentered(Frozen):
    kind: Literal["reentered"] = "reentered"
    max_ticks: int


class Tied(Frozen):
    kind: Literal["tied"] = "tied"
    contenders: tuple[Contender, ...]


class RoundEnded(Frozen):
    kind: Literal["round_ended"] = "round_ended"
    # None if it was cut short, and so says nothing about who is better.
    ranks: tuple[int, ...] | None
    # The best proved attempt of all rounds.
    leader: Loop | None
    # None if another round follows.
    ending: Ending | None
    processes_ended: int


class Followed(Frozen):
    """How the pull request stands, for the commit that was shipped."""

    kind: Literal["followed"] = "followed"
    commit: str
    pull_request: PullRequest
    feedback: tuple[Feedback, ...] = ()


class LostTrack(Frozen):
    kind: Literal["lost_track"] = "lost_track"
    detail: str


class Edited(Frozen):
    kind: Literal["edited"] = "edited"
    source: str
    # None if the message was deleted.
    text: str | None


class _Act(Frozen):
    by: str = Field(min_length=1)
    # For a button: the number of the loop's last job when it was drawn. An older one is refused.
    seen: int | None = None


class Stop(_Act):
    kind: Literal["stop"] = "stop"


class Pause(_Act):
    kind: Literal["pause"] = "pause"


class Resume(_Act):
    kind: Literal["resume"] = "resume"
    max_ticks: int | None = None
    max_cost: Decimal | None = None


class Approve(_Act):
    kind: Literal["approve"] = "approve"
    # Of the hosts that a loop waits for, the one to allow. None stands for all.
    host: str | None = None


class Reject(_Act):
    kind: Literal["reject"] = "reject"
    why: str = ""


class Rewind(_Act):
    kind: Literal["rewind"] = "rewind"
    to: Snapshot


class Say(_Act):
    kind: Literal["say"] = "say"
    text: str
    sent_at: AwareDatetime | None = None
    source: str | None = None
    files: tuple[str, ...] = ()


Control = Stop | Pause | Resume | Approve | Reject | Rewind | Say
RaceEvent = Reported | Funded | Reentered | Tied | RoundEnded
Report = (
    Admitted
    | Held
    | Released
    | Reconfigured
    | Reminded
    | Progressed
    | Finished
    | Charged
    | ChildStarted
    | ChildEnded
    | Followed
    | LostTrack
    | RaceEvent
)
Event = Control | Report | Edited
# These only freshen what is shown. They are too many to log, and wake nobody.
Glimpse = Progressed | Reported
