"""The flags, variables and sandbox that the Claude Code program starts with."""

import json
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from treadle_core.agents.protocol import AgentRun
from treadle_core.sandbox.sandboxed_runner import Sandbox, SandboxedRun
from .grants import ClaudeGrants
from .settings_folder import lay_out_settings
from .tools import guard_hook, tools_for

PROGRAM = Path(sdk.__file__).parent / "_bundled" / "claude"
# Left out are those for a session that someone attends, or that outlives a tick.
TOOLS = [
    *("Bash", "Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit", "Skill", "Agent"),
    *("SendMessage", "TaskStop", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
]
WEB_TOOLS = ["WebSearch", "WebFetch"]
_STANDING = "standing.md"
_MAX_MESSAGE_BYTES = 64 << 20
_FIXED = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # Enough to ride out a blip. A longer wait is the loop's, where it holds no slot.
    "CLAUDE_CODE_MAX_RETRIES": "2",
    # Without it, root may not turn the program's own permissions off.
    "IS_SANDBOX": "1",
}


def sandbox_for(grants: ClaudeGrants, agent_run: AgentRun) -> Sandbox:
    standing = agent_run.private / _STANDING
    standing.write_text(agent_run.prompt.standing, encoding="utf-8")
    env = {
        **_FIXED,
        "CLAUDE_CONFIG_DIR": str(lay_out_settings(agent_run, with_hooks=grants.repo_hooks)),
        "CLAUDE_CODE_TMPDIR": agent_run.sandbox.env["TMPDIR"],
    }
    readable = [PROGRAM, standing, *filter(None, [agent_run.guidance.extensions])]
    return agent_run.sandbox.allowing(read=readable, env=env)


def options_for(
    grants: ClaudeGrants, agent_run: AgentRun, run: SandboxedRun, after_tool: sdk.HookCallback
) -> sdk.ClaudeAgentOptions:
    standing, after = agent_run.private / _STANDING, [sdk.HookMatcher(hooks=[after_tool])]
    before = [sdk.HookMatcher(hooks=[guard_hook(agent_run)])] if agent_run.guard else []
    # The proxy decides what may be fetched, and would refuse the host that Claude Code asks first.
    settings = {"skipWebFetchPreflight": True, "disableAllHooks": not grants.repo_hooks}
    return sdk.ClaudeAgentOptions(
        cli_path=run.write_wrapper(agent_run.private / "claude", PROGRAM),
        cwd=agent_run.sandbox.cwd,
        env=run.env,
        model=agent_run.model,
        effort=agent_run.effort,
        tools=TOOLS + (WEB_TOOLS if grants.web else []),
        mcp_servers=_mcp_servers(grants, agent_run),
        hooks={"PreToolUse": before, "PostToolUse": after, "PostToolUseFailure": after},
        # The sandbox is the limit.
        permission_mode="bypassPermissions",
        add_dirs=[*agent_run.folders, agent_run.attachments],
        setting_sources=["user"],
        settings=json.dumps(settings),
        strict_mcp_config=True,
        verbatim_prompts=True,
        wait_for_background_agents=True,
        max_budget_usd=None if agent_run.apis else float(agent_run.costs.left),
        # The provider caches by whole blocks, so the standing text needs a block without the rest.
        system_prompt={"type": "preset", "preset": "claude_code", "exclude_dynamic_sections": True},
        extra_args={"append-system-prompt-file": str(standing), "no-session-persistence": None},
        max_buffer_size=_MAX_MESSAGE_BYTES,
        stderr=lambda line: agent_run.transcript.write(f"{line}\n"),
    )


def _mcp_servers(grants: ClaudeGrants, agent_run: AgentRun) -> dict[str, Any]:
    """The repository's own run inside the sandbox."""
    team = {
        name: {"command": command[0], "args": command[1:]}
        for name, command in agent_run.mcp_servers.items()
    }
    own = sdk.create_sdk_mcp_server("treadle", tools=tools_for(agent_run))
    return {**(agent_run.guidance.mcp_servers if grants.repo_mcp else {}), **team, "treadle": own}
