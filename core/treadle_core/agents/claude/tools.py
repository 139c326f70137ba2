"""Treadle's own tools inside a tick, and the hook that applies guards to Claude Code's.

No tool approves anything or raises a limit.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk
from pydantic import BaseModel, Field, ValidationError

from treadle_core.agents.protocol import AgentRun
from treadle_core.errors import Refused
from treadle_core.files import read_untrusted, real_path
from treadle_core.loop.notes import MAX_CHOICES

_MAX_FILE_BYTES = 5_000_000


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

    tools = [_tool(ReportProgress, report_progress), *(_tool(*tool) for tool in agent_run.tools)]
    channel = agent_run.channel
    if channel is None:
        return tools

    def ask(given: Ask) -> str:
        channel.ask(given.question, given.choices)
        return "Update the state file and end your turn. The answer comes with the next tick."

    return [*tools, _tool(Ask, ask)]


def _tool(shape: type[BaseModel], act: Callable[[Any], str]) -> sdk.SdkMcpTool[Any]:
    async def handle(arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"content": [{"type": "text", "text": act(shape.model_validate(arguments))}]}
        except (Refused, ValidationError) as refusal:
            return {"content": [{"type": "text", "text": str(refusal)}], "is_error": True}

    schema = shape.model_json_schema()
    return sdk.tool(act.__name__, schema.pop("description"), schema)(handle)


def guard_hook(agent_run: AgentRun) -> sdk.HookCallback:
    """Blocks a tool call that would break a guard, and tells the model why."""

    async def before_tool(call: Any, *_: object) -> sdk.HookJSONOutput:
        try:
            reason = _objection(agent_run, call["tool_name"], call["tool_input"])
        except Exception as error:  # If this raised, Claude Code would run the tool.
            reason = f"A guard could not judge this call: {error!r}"
        if reason is None:
            return {}
        agent_run.transcript.write(f"Blocked: {reason}\n")
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }
        }

    return before_tool


def _objection(agent_run: AgentRun, tool: str, given: dict[str, Any]) -> str | None:
    assert agent_run.guard
    if tool not in ("Write", "Edit", "NotebookEdit"):
        return agent_run.guard.why_not_run(given["command"]) if tool == "Bash" else None
    sandbox = agent_run.sandbox
    typed = given.get("file_path") or given["notebook_path"]
    named = Path(os.path.normpath(sandbox.inside(sandbox.cwd) / typed))
    # A link may name the checkout by its path inside, too.
    file = (found := real_path(sandbox.outside(named))) and sandbox.outside(found)
    # Such as the state file.
    if not file or not file.is_relative_to(work := agent_run.workspace.work):
        return None
    old = (read_untrusted(file, _MAX_FILE_BYTES) or b"").decode(errors="replace")
    if tool == "Write":
        new = given["content"]
    elif tool == "NotebookEdit":
        new = f"{old}\n{given.get('new_source', '')}"
    else:
        times = -1 if given.get("replace_all") else 1
        new = old.replace(given["old_string"], given["new_string"], times)
    path = str(file.relative_to(work))
    return agent_run.guard.why_not_write(path, old if file.exists() else None, new)
