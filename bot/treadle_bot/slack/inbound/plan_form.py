"""The form behind a plan's Edit button."""

import asyncio

from slack_bolt.async_app import AsyncAck

from treadle_bot.commands.options import MAX_COST, MAX_TICKS
from treadle_bot.slack.web import Json, Web
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.features.assistant.state import Revise, can_be_edited
from treadle_core.features.plan.state import PlanSpec
from treadle_core.features.plan.task_lists import as_task_list, steps_in_lines
from treadle_core.loop.model import Loop
from treadle_core.origin import current_origin
from treadle_core.text import as_in_a_shell
from .form_fields import (
    MAX_INPUT_CHARACTERS,
    MOST_MONEY,
    MOST_TICKS,
    complaint,
    field,
    open_form,
    plain,
    text_input,
    typed_in,
)

PLAN_FORM = "plan_form"
_FIELDS = {
    "goal": ("Goal", None),
    "steps": (
        "Steps",
        "One on each line. To give one a check, add a line below it such as “check: npm test”.",
    ),
    "check": (
        "Another command that must pass at the end",
        "Such as “make lint”. It runs beside the steps' checks and the project's usual tests.",
    ),
    "max_cost": (MOST_MONEY, None),
    "max_ticks": (MOST_TICKS, None),
}


class PlanForm:
    def __init__(self, engine: Engine, web: Web) -> None:
        self._engine = engine
        self._web = web

    async def open(self, body: Json, loop_id: str, seen: int | None) -> None:
        loop = await asyncio.to_thread(self._engine.find, loop_id)
        if not can_be_edited(loop) or seen not in (None, loop.turn):
            raise Refused("That plan has since been changed, started or cancelled.")
        fields = [_field(name, value) for name, value in self._shown(loop).items()]
        view = {
            "type": "modal",
            "callback_id": PLAN_FORM,
            "private_metadata": f"{loop.id} {loop.turn}",
            "title": plain("Edit the plan"),
            "submit": plain("Save"),
            "blocks": fields,
        }
        await open_form(self._web, body, view)

    async def submit(self, ack: AsyncAck, view: Json) -> None:
        typed, (loop_id, seen) = typed_in(view), view["private_metadata"].split()
        try:
            await asyncio.to_thread(self._revise, loop_id, seen, typed)
        except Refused as refusal:
            at_fault = refusal.about if refusal.about in typed else next(iter(typed))
            await ack(response_action="errors", errors={at_fault: complaint(refusal)})
        else:
            await ack()

    def _shown(self, loop: Loop) -> dict[str, str]:
        """What Slack's fields cannot hold whole is changed by a reply instead."""
        plan, mask = loop.spec[PlanSpec], self._engine.settings.last_good().mask
        values = {
            "goal": loop.spec.goal,
            "steps": as_task_list(plan.steps),
            "check": "" if plan.has_a_joined_check else loop.spec.check or "",
            "max_cost": str(loop.budget.max_cost),
            "max_ticks": str(loop.budget.max_ticks),
        }
        return {k: v for k, v in values.items() if len(v) <= MAX_INPUT_CHARACTERS and mask(v) == v}

    def _revise(self, loop_id: str, seen: str, typed: dict[str, str]) -> None:
        shown = self._shown(loop := self._engine.find(loop_id))
        new = {name: text for name, text in typed.items() if text != shown.get(name, "").strip()}
        changes: dict[str, object] = {"goal": new.get("goal")}
        if "steps" in new:
            titles = {step.title for step in loop.spec[PlanSpec].steps}
            changes["steps"] = steps_in_lines(new["steps"], titles)
        if "check" in new:
            changes["check"] = as_in_a_shell(new["check"]) or "none"
        changes |= {
            one.key: one.read(new[one.key]) for one in (MAX_COST, MAX_TICKS) if new.get(one.key)
        }
        if new:
            event = Revise.model_validate({**changes, "by": current_origin().user, "seen": seen})
            self._engine.control(loop_id, event)


def _field(name: str, value: str) -> Json:
    label, hint = _FIELDS[name]
    multiline = name in ("goal", "steps") or "\n" in value
    return field(name, label, text_input(multiline=multiline, value=value), hint)
