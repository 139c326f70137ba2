"""Everything that can happen to a loop."""

from decimal import Decimal
from typing import Literal

from treadle_core.frozen import Frozen
from treadle_core.loop.budget import Cost
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.states import Hold, Progress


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


class Stop(Frozen):
    kind: Literal["stop"] = "stop"
    by: str


class Approve(Frozen):
    kind: Literal["approve"] = "approve"
    by: str
    # The number of the loop's last job when the operator looked. An older one is refused.
    seen: int | None = None


class Reject(Frozen):
    kind: Literal["reject"] = "reject"
    by: str
    why: str = ""
    seen: int | None = None


class Say(Frozen):
    kind: Literal["say"] = "say"
    by: str
    text: str


class Resume(Frozen):
    kind: Literal["resume"] = "resume"
    by: str
    max_ticks: int | None = None
    max_cost: Decimal | None = None


Control = Stop | Approve | Reject | Say | Resume
Event = Admitted | Held | Released | Progressed | Finished | Control
