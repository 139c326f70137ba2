"""Whether a loop that is about to end has something to teach."""

from decimal import Decimal

from treadle_core.excerpts import tail
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import Done, Exhausted, Rest

LONG_STRUGGLE_TICKS = 8
MOST_TO_SPEND = Decimal("0.50")
_MISHAPS_KEPT = 6


def with_mishap(loop: Loop, what: str, detail: str = "") -> Loop:
    mishaps = (*loop.mishaps, f"{what}\n{tail(detail, 1_000)}".strip())[-_MISHAPS_KEPT:]
    return loop.but(mishaps=mishaps, has_new_mishaps=True)


def wants_reflection(loop: Loop, ending: Rest) -> bool:
    """Not after Stop, which leaves no process running, nor when the agent cannot run."""
    can_run = isinstance(ending, Done | Exhausted) or (
        isinstance(ending, Failed) and ending.cause == "agent"
    )
    budget = loop.budget
    can_pay = budget.left > 0 and max(budget.expected, budget.expected_of_review) <= budget.left
    was_long = budget.ticks - loop.reflected_after.ticks >= LONG_STRUGGLE_TICKS
    has_a_lesson = bool(loop.corrections) or loop.has_new_mishaps or was_long
    return (
        can_run and can_pay and has_a_lesson and loop.spec.project is not None and loop.leaves_work
    )


def as_reflected(loop: Loop) -> Loop:
    mark = loop.reflected_after.but(ticks=loop.budget.ticks, message=loop.messages_ever)
    return loop.but(reflected_after=mark, has_new_mishaps=False)
