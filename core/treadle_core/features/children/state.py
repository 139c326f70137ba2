"""A loop's children, and what it hears of them."""

from decimal import Decimal
from typing import ClassVar, Literal

from treadle_core.frozen import Frozen
from treadle_core.loop.events import Event
from treadle_core.loop.model import LoopPart
from treadle_core.loop.states import Reason

MAX_CHILDREN = 8


class ChildRequest(Frozen):
    goal: str
    check: str | None
    max_cost: Decimal


class Child(Frozen):
    id: str
    goal: str
    lent: Decimal
    # How it ended, in a sentence for the parent's agent. None while it lives.
    report: str | None = None


class ChildrenState(LoopPart):
    children: tuple[Child, ...] = ()

    @property
    def live(self) -> list[Child]:
        return [child for child in self.children if child.report is None]


class AwaitingChildren(Reason):
    """It has nothing to do until the loops that it started have ended."""

    kind: Literal["children"] = "children"
    is_proved: bool = False
    needs_a_person = False
    can_be_resumed: ClassVar[bool] = False


class ChildStarted(Event):
    kind: Literal["child_started"] = "child_started"
    child: Child


class ChildEnded(Event):
    kind: Literal["child_ended"] = "child_ended"
    id: str
    spent: Decimal
    report: str
