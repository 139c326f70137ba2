"""A loop that waits for its children."""

from treadle_core.features.children.state import AwaitingChildren, ChildrenState
from treadle_core.loop.model import Loop
from treadle_core.units import count
from .hooks import ASLEEP, Status, WaitView, describe_wait
from .parts import Line


@describe_wait.register
def _(reason: AwaitingChildren, loop: Loop) -> WaitView:
    status = Status(ASLEEP, "Waiting", f"for {count(len(loop[ChildrenState].live), 'child loop')}")
    return WaitView(
        status, [Line("It goes on when they have ended, and spends nothing meanwhile.")]
    )
