"""Child loops spend from their parent's budget, report to it, and end with it."""

from collections.abc import Iterator
from decimal import Decimal

from treadle_core.loop.budget import SMALLEST_LOAN
from treadle_core.loop.events import Event, Stop
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.states import Done, Exhausted, IdleState, Stalled, Waiting
from treadle_core.loop.transitions import finish, next_step, settle, wait
from treadle_core.units import usd
from .state import (
    MAX_CHILDREN,
    AwaitingChildren,
    ChildEnded,
    ChildrenState,
    ChildRequest,
    ChildStarted,
)


class ChildrenRules(Rules):
    def handle(self, loop: Loop, event: Event) -> Loop | None:
        if isinstance(event, ChildStarted):
            children = ChildrenState(children=(*loop[ChildrenState].children, event.child))
            budget = loop.budget.but(lent=loop.budget.lent + event.child.lent)
            return loop.but(budget=budget).having(children)
        return _child_ended(loop, event) if isinstance(event, ChildEnded) else None

    def before_tick(self, loop: Loop) -> Loop | None:
        is_idle = loop.streaks.idle and loop[ChildrenState].live
        return wait(loop, AwaitingChildren()) if is_idle else None

    def before_rest(self, loop: Loop, state: IdleState) -> Loop | None:
        live = loop[ChildrenState].live
        match state:
            case Done() | Exhausted() | Waiting(reason=Stalled()) if live:
                reason = AwaitingChildren(is_proved=isinstance(state, Done))
                return loop.but(state=Waiting(reason=reason))
            case Waiting(reason=AwaitingChildren(is_proved=is_proved)):
                if not live or (loop.unread and not loop.budget.limit_hit):
                    return finish(loop) if is_proved else next_step(loop.counting(idle=0))
        return None


def why_no_child(loop: Loop, request: ChildRequest, asked_so_far: int, left: Decimal) -> str | None:
    if len(loop[ChildrenState].children) + asked_so_far >= MAX_CHILDREN:
        return f"A loop may start {MAX_CHILDREN} children at most."
    if not SMALLEST_LOAN <= request.max_cost < left:
        return f"max_cost must be at least {usd(SMALLEST_LOAN)} and less than the {usd(left)} left."
    return None


def _child_ended(loop: Loop, event: ChildEnded) -> Loop:
    """Only a child's first ending counts. If an operator resumes it, it is on its own."""
    child = next((child for child in loop[ChildrenState].live if child.id == event.id), None)
    if child is None:
        return loop
    budget = loop.budget.but(
        lent=loop.budget.lent - child.lent, spent=loop.budget.spent + event.spent
    )
    ended = child.but(report=event.report)
    children = tuple(ended if one == child else one for one in loop[ChildrenState].children)
    loop = loop.but(budget=budget).having(ChildrenState(children=children))
    return settle(loop, loop.state) if isinstance(loop.state, Waiting) else loop


def consequences(before: Loop, after: Loop) -> Iterator[tuple[str, Event]]:
    """What a change to one loop means for others, by their ids."""
    if after.parent and after.id == root_id(after.id) and after.has_ended and not before.has_ended:
        how = "done, verified" if after.is_verified else after.state.kind
        report = f"It ended as {how}, having spent {usd(after.budget.spent)}."
        yield after.parent, ChildEnded(id=after.id, spent=after.budget.spent, report=report)
    if after.has_ended or after.is_stopping:
        for child in after[ChildrenState].live:
            yield child.id, Stop(by=f"its parent {after.id}")
