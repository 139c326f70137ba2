"""`ask`, and `edit` for the plan that may come of it."""

from dataclasses import replace

from treadle_core.errors import Refused
from treadle_core.features.assistant import asking
from treadle_core.features.assistant.state import AssistantState, Revise
from .actions import request_of
from .call import Answer, CommandCall, that_it_began


def ask(call: CommandCall) -> Answer:
    loop = asking.ask(call.engine, request_of(call, is_a_question=True), call.key)
    return replace(call.answer(loop, that_it_began(loop)), started=loop)


def edit(call: CommandCall) -> Answer:
    loop, changes = call.loop(), {"goal": call.rest or None, **call.command.options}
    if all(value is None for value in changes.values()):
        raise Refused(
            f"Change what? Give `edit {loop.id}` a new goal, --check, --max-ticks or --max-cost. "
            f"`say {loop.id} …` has the assistant change the steps."
        )
    loop = call.control(loop, Revise.model_validate({**changes, "by": call.by, "seen": call.seen}))
    when = "once it is checked again" if loop[AssistantState].proposal else "once it is made"
    return call.answer(loop, f"Saved. The plan of `{loop.id}` can start {when}.")
