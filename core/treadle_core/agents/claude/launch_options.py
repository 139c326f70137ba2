"""The flags, variables and sandbox that the Claude Code program starts with."""

import secrets
from pathlib import Path

import claude_agent_sdk as sdk

from treadle_core.agents.protocol import AgentRun
from treadle_core.config.hosts import Host
from treadle_core.sandbox.sandboxed_runner import Sandbox, SandboxedRun
from .account import ClaudeSettings
from .tools import guard_hook, tools_for

PROGRAM = Path(sdk.__file__).parent / "_bundled" / "claude"
_STANDING = "standing.md"
# The proxy decides what may be fetched, and would refuse the host that Claude Code asks first.
_SETTINGS = '{"skipWebFetchPreflight": true}'
_TOOLS = ["Bash", "Read", "Edit", "Write", "Glob", "Grep"]
_WEB_TOOLS = ["WebSearch", "WebFetch"]
_MAX_MESSAGE_BYTES = 64 << 20
_QUIET = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    # A command in the background would hold the session open after its last reply.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # Enough to ride out a blip. A longer wait is the loop's, where it holds no slot.
    "CLAUDE_CODE_MAX_RETRIES": "2",
}


def sandbox_for(agent: ClaudeSettings, agent_run: AgentRun, url: str, token: str) -> Sandbox:
    standing = agent_run.private / _STANDING
    standing.write_text(agent_run.prompt.standing, encoding="utf-8")
    tmp = agent_run.sandbox.env["TMPDIR"]
    env = {
        **_QUIET,
        "ANTHROPIC_BASE_URL": url,
        agent.account.variable: token,
        # It goes with the run, so that no tick inherits settings, hooks or memories.
        "CLAUDE_CONFIG_DIR": f"{tmp}/claude-{secrets.token_hex(4)}",
        "CLAUDE_CODE_TMPDIR": tmp,
    }
    if agent_run.sandbox.firewall.is_open:
        direct = ",".join(filter(None, ["127.0.0.1", agent_run.sandbox.env.get("NO_PROXY")]))
        env |= {"NO_PROXY": direct, "no_proxy": direct}
    return agent_run.sandbox.allowing(read=[PROGRAM, standing], hosts=[Host.parse(url)], env=env)


def options_for(
    agent: ClaudeSettings, agent_run: AgentRun, run: SandboxedRun, after_tool: sdk.HookCallback
) -> sdk.ClaudeAgentOptions:
    standing = agent_run.private / _STANDING
    tools = _TOOLS + (_WEB_TOOLS if agent.web else [])
    own_tools, after = tools_for(agent_run), [sdk.HookMatcher(hooks=[after_tool])]
    before = [sdk.HookMatcher(hooks=[guard_hook(agent_run)])] if agent_run.guard else []
    return sdk.ClaudeAgentOptions(
        cli_path=run.write_wrapper(agent_run.private / "claude", PROGRAM),
        cwd=agent_run.sandbox.cwd,
        env=run.env,
        model=agent_run.model,
        tools=tools,
        allowed_tools=[*tools, *(f"mcp__treadle__{tool.name}" for tool in own_tools)],
        mcp_servers={"treadle": sdk.create_sdk_mcp_server("treadle", tools=own_tools)},
        hooks={"PreToolUse": before, "PostToolUse": after, "PostToolUseFailure": after},
        permission_mode="dontAsk",
        add_dirs=[*agent_run.folders, agent_run.attachments],
        # A repository's own settings can run hooks and servers unasked.
        setting_sources=[],
        settings=_SETTINGS,
        strict_mcp_config=True,
        verbatim_prompts=True,
        # The provider caches by whole blocks, so the standing text needs a block without the rest.
        system_prompt={"type": "preset", "preset": "claude_code", "exclude_dynamic_sections": True},
        extra_args={"append-system-prompt-file": str(standing), "no-session-persistence": None},
        max_buffer_size=_MAX_MESSAGE_BYTES,
        stderr=lambda line: agent_run.transcript.write(f"{line}\n"),
    )
