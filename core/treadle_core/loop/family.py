"""Child loops: they spend from their parent's budget, report to it, and end with it."""

from collections.abc import Iterator
from decimal import Decimal

from treadle_core.frozen import Frozen
from treadle_core.loop.budget import SMALLEST_LOAN
from treadle_core.loop.events import ChildEnded, ChildStarted, Event, Reported, Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.moves import settle
from treadle_core.loop.race.attempts import row_of
from treadle_core.loop.states import Waiting
from treadle_core.units import usd

MAX_CHILDREN = 8


class ChildRequest(Frozen):
    goal: str
    check: str | None
    max_cost: Decimal


def why_no_child(loop: Loop, request: ChildRequest, asked_so_far: int, left: Decimal) -> str | None:
    if loop.parent:
        return "A child loop cannot start children."
    if len(loop.children) + asked_so_far >= MAX_CHILDREN:
        return f"A loop may start {MAX_CHILDREN} children at most."
    if not SMALLEST_LOAN <= request.max_cost < left:
        return f"max_cost must be at least {usd(SMALLEST_LOAN)} and less than the {usd(left)} left."
    return None


def child_started(loop: Loop, event: ChildStarted) -> Loop:
    budget = loop.budget.but(lent=loop.budget.lent + event.child.lent)
    return loop.but(budget=budget, children=(*loop.children, event.child))


def child_ended(loop: Loop, event: ChildEnded) -> Loop:
    """Only a child's first ending counts. If an operator resumes it, it is on its own."""
    child = next((child for child in loop.live_children if child.id == event.id), None)
    if child is None:
        return loop
    budget = loop.budget.but(
        lent=loop.budget.lent - child.lent, spent=loop.budget.spent + event.spent
    )
    ended = child.but(report=event.report)
    children = tuple(ended if one == child else one for one in loop.children)
    loop = loop.but(budget=budget, children=children)
    return settle(loop, loop.state) if isinstance(loop.state, Waiting) else loop


def consequences(before: Loop, after: Loop) -> Iterator[tuple[str, Event]]:
    """What a change to one loop means for others, by their ids."""
    if after.parent and after.lane:
        yield after.parent, report_of(after)
    elif after.parent and after.has_ended and not before.has_ended:
        yield after.parent, ChildEnded(id=after.id, spent=after.budget.spent, report=_report(after))
    if after.has_ended or after.is_stopping:
        for child in after.live_children:
            yield child.id, Stop(by=f"its parent {after.id}")


def report_of(attempt: Loop) -> Reported:
    read = tuple(message for message in attempt.messages if message.read_in_tick)
    return Reported(row=row_of(attempt), read=read)


def _report(child: Loop) -> str:
    how = "done, verified" if child.is_verified else child.state.kind
    return f"It ended as {how}, having spent {usd(child.budget.spent)}."
