"""Blocks a tool call that would break a guard, and tells the model why."""

import os
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from treadle_core.agents.protocol import AgentRun
from treadle_core.files import read_untrusted

_MAX_FILE_BYTES = 5_000_000


def guard_hook(agent_run: AgentRun) -> sdk.HookCallback:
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
    if tool not in ("Write", "Edit"):
        return agent_run.guard.why_not_run(given["command"]) if tool == "Bash" else None
    file = Path(os.path.realpath(agent_run.sandbox.cwd / given["file_path"]))
    # Such as the state file.
    if not file.is_relative_to(work := agent_run.workspace.work):
        return None
    old = (read_untrusted(file, _MAX_FILE_BYTES) or b"").decode(errors="replace")
    if tool == "Write":
        new = given["content"]
    else:
        times = -1 if given.get("replace_all") else 1
        new = old.replace(given["old_string"], given["new_string"], times)
    path = str(file.relative_to(work))
    return agent_run.guard.why_not_write(path, old if file.exists() else None, new)
