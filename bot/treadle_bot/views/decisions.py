"""Who decided what, for the record of a loop's thread."""

from treadle_core.features.assistant.state import AssistantState
from treadle_core.loop.model import Loop
from treadle_core.units import count, usd
from .hooks import NOTICES
from .parts import Aside, Person, View

_DEEDS = {
    "approve": "Approved",
    "reject": "Rejected",
    "resume": "Resumed",
    "stop": "Stopped",
    "rewind": "Taken back",
    "revise": "Edited",
    "pause": "Paused",
    "ship": "Sent on to be shipped",
}


def record_of(loop: Loop) -> Aside:
    decision, budget = loop.last_decision, loop.budget
    assert decision
    deed = _DEEDS.get(decision.kind, "Answered")
    if loop.traits.is_proposed:
        deed = {"reject": "Cancelled", "say": "Replied to"}.get(decision.kind, deed)
    elif decision.kind == "approve" and loop[AssistantState].agreed_by and not budget.ticks:
        deed = "Started"
    limits = f"The limits are now {count(budget.max_ticks, 'tick')} and {usd(budget.max_cost)}."
    if decision.has_new_limits and decision.kind == "resume":
        return Aside(("Budget changed by", Person(decision.by), limits))
    return Aside(
        (f"{deed} by", Person(decision.by), *filter(None, [decision.text and f"“{decision.text}”"]))
    )


NOTICES.update(decided=lambda loop: View(f"Loop {loop.id}: a decision", (record_of(loop),)))
