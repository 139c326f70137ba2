"""The buttons that suit a loop's state."""

import math
import sys
from collections.abc import Iterable, Iterator
from decimal import Decimal

from treadle_core.features.assistant.state import AssistantState, can_be_edited
from treadle_core.features.race.state import RaceState
from treadle_core.features.shipping.state import ShippingSpec, ShippingState
from treadle_core.forges.model import ShipTarget
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed
from treadle_core.loop.states import (
    Delegated,
    Done,
    Exhausted,
    Paused,
    QueuedJob,
    Running,
    Stopped,
    Waiting,
)
from treadle_core.units import count, usd
from .hooks import describe_wait
from .parts import Aside, Button, Buttons

MORE_TICKS = 5
MORE_USD = 5
_EFFECTS = {
    "rewind": "undoes the work after that point",
    "fork": "takes the work into a new loop, with a new budget",
}


def card_buttons(loop: Loop) -> tuple[Button, ...]:
    if isinstance(loop.state, Running | Delegated) and loop.state.cut_for:
        return ()
    if loop[RaceState].attempt and loop.has_ended:
        return Button("Diff", f"diff {loop.id}"), decide(loop, "Fork", "fork")
    buttons = [button for button in decisions(loop) if button.verb not in ("say", "stop")]
    if (isinstance(loop.state, Stopped) or loop.will_pause) and not buttons:
        buttons += resume_buttons(loop)
    elif not loop.has_ended and not loop.needs_a_person:
        buttons.append(Button("Pause", f"pause {loop.id}"))
    if loop.has_a_change:
        buttons.append(Button("Diff", f"diff {loop.id}"))
    can_rewind = not (loop[ShippingState].is_merged or loop[RaceState].attempt)
    if can_rewind and loop.is_at_rest and len(loop.lineage) > 1:
        back = loop.lineage[-2]
        label = f"Back to tick {back}" if back else "Back to the start"
        buttons += [decide(loop, label, "rewind", str(back)), decide(loop, "Fork", "fork")]
    return (*buttons, *([] if loop.has_ended else [stop_button(loop)]))


def explained(buttons: Iterable[Button]) -> Iterator[Aside]:
    """For those whose label cannot say it all."""
    if said := [f"“{one.label}” {_EFFECTS[one.verb]}." for one in buttons if one.verb in _EFFECTS]:
        yield Aside((" ".join(said),), goes_with_the_buttons=True)


def decisions(loop: Loop) -> tuple[Button, ...]:
    """For a post: what the loop needs from a person now. One press settles it."""
    if isinstance(loop.state, Waiting):
        return describe_wait(loop.state.reason, loop).buttons
    if isinstance(loop.state, Done) and loop.has_a_change and loop.leaves_work:
        spec = loop.spec[ShippingSpec]
        label = "Push to its branch" if spec.start and spec.start.branch else "Open pull request"
        can_ship = spec.is_hosted and not (spec.target or loop.parent)
        return (Button(label, f"ship {loop.id}", "primary", loop.turn),) if can_ship else ()
    if isinstance(loop.state, Failed) and loop.traits.is_proposed:
        edit = (decide(loop, "Edit", "edit"),) if can_be_edited(loop) else ()
        return (*edit, decide(loop, "Try again", "resume"))
    if isinstance(loop.state, Stopped) and loop[AssistantState].proposal:
        return (decide(loop, "Bring the plan back", "resume"),)
    if isinstance(loop.state, Stopped):
        is_own_work = not (loop.traits.is_proposed or loop.parent)
        return resume_buttons(loop) if is_own_work and loop.state.by != ShipTarget.forge else ()
    return resume_buttons(loop) if isinstance(loop.state, Paused | Exhausted | Failed) else ()


def decide(loop: Loop, label: str, verb: str, text: str = "") -> Button:
    command = f"{verb} {loop.id} {text}".strip()
    return Button(label, command, "primary" if verb == "approve" else None, seen=loop.turn)


def resume_buttons(loop: Loop) -> tuple[Button, ...]:
    """None at a ceiling. It names new totals, so that a second press adds nothing."""
    if loop[ShippingState].is_merged:
        return ()
    budget, more, options = loop.budget, [], ""
    needs_a_tick = not isinstance(loop.next_job, QueuedJob) or loop.next_job.needs_a_tick
    needed = budget.expected if needs_a_tick else budget.expected_of_review
    if needs_a_tick and budget.ticks >= budget.max_ticks:
        ticks = min(MORE_TICKS, (budget.ceiling_of_ticks or sys.maxsize) - budget.ticks)
        if ticks <= 0:
            return ()
        more.append(count(ticks, "more tick"))
        options += f" --max-ticks {budget.ticks + ticks}"
    if budget.left <= 0 or needed > budget.left or loop.state == Exhausted(limit="cost"):
        wanted = Decimal(max(MORE_USD, math.floor(needed - budget.left) + 1))
        extra = min(wanted, (budget.ceiling_of_cost or sys.maxsize) - budget.max_cost)
        if extra <= max(Decimal(0), needed - budget.left):
            return ()
        more.append(f"{usd(extra).removesuffix('.00')} more")
        options += f" --max-cost {budget.max_cost + extra}"
    seen = loop.turn if loop.is_at_rest else None
    return (Button(" and ".join(more) or "Resume", f"resume {loop.id}{options}", "primary", seen),)


def to_read_on(loop: Loop) -> Buttons:
    """For a post that leaves the details out."""
    verbs = {"diff": loop.has_a_change, "notes": loop.last_tick, "log": True}
    offered = (Button(verb.capitalize(), f"{verb} {loop.id}") for verb in verbs if verbs[verb])
    return Buttons(tuple(offered), are_lasting=True)


def stop_button(loop: Loop) -> Button:
    return Button("Stop", f"stop {loop.id}", "danger")
