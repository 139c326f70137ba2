"""Blocks a tool call that would break a guard, and tells the model why."""

import os
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from treadle_core.agents.protocol import Shift
from treadle_core.files import read_untrusted
from treadle_core.learning.guards import DenyCommand, Edit, EditGuard
from treadle_core.workspace.breaches import explained, why_forbidden

_MAX_FILE_BYTES = 5_000_000


def guard_hook(shift: Shift) -> sdk.HookCallback:
    async def before_tool(call: Any, *_: object) -> sdk.HookJSONOutput:
        try:
            reason = _objection(shift, call["tool_name"], call["tool_input"])
        except Exception as error:  # If this raised, Claude Code would run the tool.
            reason = f"A guard could not judge this call: {error!r}"
        if reason is None:
            return {}
        shift.transcript.write(f"Blocked: {reason}\n")
        return {
            "hookSpecificOutput": {
                "hookEventName": "PreToolUse",
                "permissionDecision": "deny",
                "permissionDecisionReason": reason,
            }
        }

    return before_tool


def _objection(shift: Shift, tool: str, given: dict[str, Any]) -> str | None:
    edit = _edit(shift, tool, given) if tool in ("Write", "Edit") else None
    for lesson, guard in shift.knowledge.guards:
        if (
            isinstance(guard, DenyCommand)
            and tool == "Bash"
            and guard.forbids_running(given["command"])
        ):
            return f"That command breaks {explained(lesson)}"
        if isinstance(guard, EditGuard) and edit and (why := why_forbidden(lesson, guard, edit)):
            return why
    return None


def _edit(shift: Shift, tool: str, given: dict[str, Any]) -> Edit | None:
    """None for a file outside the checkout, such as the state file."""
    file, work = Path(os.path.realpath(shift.cell.cwd / given["file_path"])), shift.workspace.work
    if not file.is_relative_to(work):
        return None
    old = (read_untrusted(file, _MAX_FILE_BYTES) or b"").decode(errors="replace")
    if tool == "Write":
        new = given["content"]
    else:
        new = old.replace(
            given["old_string"], given["new_string"], -1 if given.get("replace_all") else 1
        )
    return Edit(path=str(file.relative_to(work)), is_new=not file.exists()).between(old, new)
