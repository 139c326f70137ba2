"""One run of the Claude Code program: its sandbox and options, and the conversation with it."""

import asyncio
import os
import re
import secrets
from contextlib import ExitStack, suppress
from decimal import Decimal
from pathlib import Path

import claude_agent_sdk as sdk

from treadle_core.agents.protocol import AgentRun
from treadle_core.config.hosts import Host
from treadle_core.loop.outcomes import AgentEnd, Crashed, Returned, TimedOut
from treadle_core.sandbox.sandboxed_runner import Sandbox, SandboxedRun
from treadle_core.sandbox.supervisor import reap
from .cost_meter import STAND_IN_MODEL, price
from .gateway import Gateway
from .settings import ClaudeSettings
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
_SUBJECTS = ("command", "file_path", "pattern", "query", "url", "question", "goal")
# Enough to update the notes. An agent that works on after asking is only guessing.
_REPLIES_AFTER_ASKING = 3

# Loads the price list once, before job processes are forked.
price(STAND_IN_MODEL, {})


def _sandbox_for(agent: ClaudeSettings, agent_run: AgentRun, url: str, token: str) -> Sandbox:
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


def _options_for(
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
        add_dirs=[agent_run.workspace.work, agent_run.workspace.agent_files, agent_run.attachments],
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


def run_session(agent: ClaudeSettings, agent_run: AgentRun) -> AgentEnd:
    agent_run.costs.charge(Decimal(0), metered=True)
    # The run is closed, and tells what ended it, only once the event loop is gone.
    with agent_run.sandbox.supervisor.watching(agent_run.limit) as watch, ExitStack() as closing:
        end = asyncio.run(_converse(agent, agent_run, closing))
    return TimedOut() if watch.timed_out else end


async def _converse(agent: ClaudeSettings, agent_run: AgentRun, closing: ExitStack) -> AgentEnd:
    on_answered = agent_run.channel.require_receipts() if agent_run.channel else None
    gateway = Gateway(agent.account, agent_run.costs, on_answered)
    async with gateway.serving() as url:

        async def hand_in_mail(*_: object) -> sdk.HookJSONOutput:
            """Runs between a tool and the model call that follows it."""
            if mail := agent_run.channel and agent_run.channel.new_mail():
                await client.query(mail)
            return {}

        run = closing.enter_context(_sandbox_for(agent, agent_run, url, gateway.token).opened())
        client = sdk.ClaudeSDKClient(_options_for(agent, agent_run, run, after_tool=hand_in_mail))
        talk = asyncio.create_task(_talk(client, agent, agent_run))
        closed = asyncio.create_task(gateway.closed.wait())
        while not (talk.done() or closed.done()):
            await asyncio.wait([talk, closed], timeout=1, return_when=asyncio.FIRST_COMPLETED)
            reap()
        # Killing the program is quicker than the SDK's orderly shutdown.
        agent_run.sandbox.supervisor.clear()
        end = await talk
        with suppress(Exception):
            await client.disconnect()
    if isinstance(end, Returned) and not gateway.closed.is_set():
        return end
    return gateway.fault or end


async def _talk(
    client: sdk.ClaudeSDKClient, agent: ClaudeSettings, agent_run: AgentRun
) -> AgentEnd:
    try:
        await client.connect()
        # The SDK hands this process's environment to the program, so only now may it be filled.
        os.environ.update(agent.proxies)
        end = await _turn(client, agent_run, agent_run.prompt.current)
        while isinstance(end, Returned) and (
            mail := agent_run.channel and agent_run.channel.new_mail()
        ):
            end = await _turn(client, agent_run, mail)
    except Exception as error:  # The SDK raises plain Exception when the program dies.
        return Crashed(detail=f"Claude Code failed: {error}")
    return end


async def _turn(client: sdk.ClaudeSDKClient, agent_run: AgentRun, text: str) -> AgentEnd:
    await client.query(text)
    replies_since_asking: set[str | None] = set()
    async for message in client.receive_response():
        if isinstance(message, sdk.AssistantMessage):
            for block in message.content:
                agent_run.transcript.write(_describe(block, agent_run))
            if agent_run.channel and agent_run.channel.has_asked:
                replies_since_asking.add(message.message_id)
            if len(replies_since_asking) > _REPLIES_AFTER_ASKING:
                return Returned()
        elif isinstance(message, sdk.ResultMessage) and not message.is_error:
            return Returned()
        elif isinstance(message, sdk.ResultMessage):
            return Crashed(detail=f"Claude Code gave up: {message.result or message.subtype}")
    return Crashed(detail="Claude Code exited before it had finished.")


def _describe(block: sdk.ContentBlock, agent_run: AgentRun) -> str:
    if isinstance(block, sdk.TextBlock):
        return f"{block.text}\n"
    if isinstance(block, sdk.ToolUseBlock) and not block.name.endswith("report_progress"):
        subject = next((str(block.input[key]) for key in _SUBJECTS if key in block.input), "")
        subject = re.sub(r"(?s) *<<.*", " …", subject)
        return agent_run.describe_call(block.name.rpartition("__")[2], subject) + "\n"
    return ""
