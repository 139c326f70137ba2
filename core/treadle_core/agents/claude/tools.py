"""Treadle's own tools inside a tick. None of them approves anything or raises a limit."""

from collections.abc import Callable
from typing import Any

import claude_agent_sdk as sdk
from pydantic import BaseModel, Field, ValidationError

from treadle_core.agents.protocol import AgentRun
from treadle_core.errors import Refused
from treadle_core.loop.notes import MAX_CHOICES


class ReportProgress(BaseModel):
    """Tell the operator in one line what you are doing. It shows on the loop's card."""

    text: str = Field(min_length=1, max_length=500)


class Ask(BaseModel):
    """Ask the operator something that you cannot go on without. This ends the tick."""

    question: str = Field(pattern=r"\S")
    choices: list[str] = Field(default_factory=list, max_length=MAX_CHOICES)


def tools_for(agent_run: AgentRun) -> list[sdk.SdkMcpTool[Any]]:
    def report_progress(given: ReportProgress) -> str:
        agent_run.transcript.write(f"{' '.join(given.text.split())}\n")
        return "Noted."

    channel, tools = agent_run.channel, [_tool(ReportProgress, report_progress)]
    if channel is None:
        return tools

    def ask(given: Ask) -> str:
        channel.ask(given.question, given.choices)
        return "Update the state file and end your turn. The answer comes with the next tick."

    return [*tools, _tool(Ask, ask), *(_tool(*tool) for tool in agent_run.tools)]


def _tool(shape: type[BaseModel], act: Callable[[Any], str]) -> sdk.SdkMcpTool[Any]:
    async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"content": [{"type": "text", "text": act(shape.model_validate(arguments))}]}
        except (Refused, ValidationError) as refusal:
            return {"content": [{"type": "text", "text": str(refusal)}], "is_error": True}

    schema = shape.model_json_schema()
    return sdk.tool(act.__name__, schema.pop("description"), schema)(handle)
