"""Treadle's own tools inside a tick. None of them approves anything or raises a limit."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

import claude_agent_sdk as sdk
from pydantic import BaseModel, Field, ValidationError

from treadle_core.agents.protocol import Shift
from treadle_core.loop.family import ChildRequest
from treadle_core.loop.notes import MAX_CHOICES
from treadle_core.refusal import Refused

Arguments = TypeVar("Arguments", bound=BaseModel)


class Progress(BaseModel):
    """Tell the operator in one line what you are doing. It shows on the loop's card."""

    text: str = Field(min_length=1, max_length=500)


class Ask(BaseModel):
    """Ask the operator something that you cannot go on without. This ends the tick."""

    question: str = Field(pattern=r"\S")
    choices: list[str] = Field(default_factory=list, max_length=MAX_CHOICES)


class StartChild(BaseModel):
    """Start a separate loop for an independent part of the goal, from the same base commit.

    Its money comes out of this loop's budget. A later tick is told how it ended, and gets its
    change as a patch.
    """

    goal: str = Field(pattern=r"\S", max_length=10_000)
    check: str | None = Field(None, max_length=4_000, description="Exits with 0 when it is done")
    max_cost: float = Field(gt=0, allow_inf_nan=False, description="In US dollars")


def tools_for(shift: Shift) -> list[sdk.SdkMcpTool[Any]]:
    def report_progress(given: Progress) -> str:
        shift.transcript.write(f"{' '.join(given.text.split())}\n")
        return "Noted."

    exchange, tools = shift.exchange, [_tool(Progress, report_progress)]
    if exchange is None:
        return tools

    def ask(given: Ask) -> str:
        exchange.ask(given.question, given.choices)
        return "Update the state file and end your turn. The answer comes with the next tick."

    def start_child(given: StartChild) -> str:
        loan = Decimal(f"{given.max_cost:.2f}")
        exchange.start_child(ChildRequest(goal=given.goal, check=given.check, max_cost=loan))
        return "It has been started. Go on with other work, or end your turn to wait for it."

    tools.append(_tool(Ask, ask))
    return [*tools, _tool(StartChild, start_child)] if exchange.may_have_children else tools


def _tool(shape: type[Arguments], act: Callable[[Arguments], str]) -> sdk.SdkMcpTool[Any]:
    async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"content": [{"type": "text", "text": act(shape.model_validate(arguments))}]}
        except (Refused, ValidationError) as refusal:
            return {"content": [{"type": "text", "text": str(refusal)}], "is_error": True}

    schema = shape.model_json_schema()
    return sdk.tool(act.__name__, schema.pop("description"), schema)(handle)
