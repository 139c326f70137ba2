"""Who decided what, for the record of a loop's thread."""

from treadle_core.loop.model import Loop
from treadle_core.units import count, usd
from .hooks import NOTICES
from .parts import Aside, Person, View

_DEEDS = {
    "approve": "Approved",
    "reject": "Rejected",
    "resume": "Resumed",
    "stop": "Stopped",
    "rewind": "Sent back to an earlier tick",
    "revise": "Edited",
    "pause": "Paused",
    "ship": "Told to ship",
}

_DEEDS_AT_A_WAIT: dict[tuple[str, str | None], str] = {
    ("approve", "plan"): "Started",
    ("reject", "plan"): "Cancelled",
    ("say", "plan"): "Replied to",
    ("reject", "review"): "Sent back",
    ("approve", "stalled"): "Told to go on",
    ("approve", "baseline"): "Told to go anyway",
    ("approve", "network"): "Allowed",
    ("reject", "network"): "Refused",
}


def record_of(loop: Loop) -> Aside:
    decision, budget = loop.last_decision, loop.budget
    assert decision
    deed = _DEEDS.get(decision.kind, "Answered")
    deed = _DEEDS_AT_A_WAIT.get((decision.kind, decision.about), deed)
    limits = f"The limits are now {count(budget.max_ticks, 'tick')} and {usd(budget.max_cost)}."
    if decision.has_new_limits and decision.kind == "resume":
        return Aside(("Budget changed by", Person(decision.by), limits))
    # A reply to a plan stands right below, where it may be edited or deleted.
    quotes = [f"“{decision.text}”"] if decision.text and decision.about != "plan" else []
    return Aside((f"{deed} by", Person(decision.by), *quotes))


NOTICES.update(decided=lambda loop: View(f"Loop {loop.id}: a decision", (record_of(loop),)))
