"""One run of the Claude Code program, sandboxed and talking to the gateway."""

import asyncio
import os
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import claude_agent_sdk as sdk

from treadle_core.agents.claude.agent import ClaudeAgent
from treadle_core.agents.claude.gateway import Gateway
from treadle_core.agents.claude.meter import STAND_IN_MODEL, price
from treadle_core.agents.protocol import Shift
from treadle_core.loop.outcomes import AgentEnd, Crashed, Returned, TimedOut
from treadle_core.sandbox.supervisor import CutShort, reap
from treadle_core.workspace.places import remove

PROGRAM = Path(sdk.__file__).parent / "_bundled" / "claude"
_TOOLS = ["Bash", "Read", "Edit", "Write", "Glob", "Grep"]
_WEB_TOOLS = ["WebSearch", "WebFetch"]
_SUBJECTS = ("command", "file_path", "pattern", "query", "url")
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

# Loads the price list once, before tick processes are forked.
price(STAND_IN_MODEL, {})


def run_session(agent: ClaudeAgent, shift: Shift) -> AgentEnd:
    shift.purse.charge(Decimal(0), metered=True)
    supervisor = shift.cell.supervisor
    with supervisor.watching(shift.limit) as watch:
        end = asyncio.run(_converse(agent, shift))
    if supervisor.is_cut:
        raise CutShort
    return TimedOut() if watch.timed_out else end


async def _converse(agent: ClaudeAgent, shift: Shift) -> AgentEnd:
    gateway = Gateway(agent.account, shift.purse)
    async with gateway.serving() as url:
        client = sdk.ClaudeSDKClient(_options(agent, shift, url, gateway.token))
        talk = asyncio.create_task(_talk(client, agent, shift))
        shut = asyncio.create_task(gateway.shut.wait())
        while not (talk.done() or shut.done()):
            await asyncio.wait([talk, shut], timeout=1, return_when=asyncio.FIRST_COMPLETED)
            reap()
        # Killing the program is quicker than the SDK's courteous goodbye.
        shift.cell.supervisor.clear()
        end = await talk
        with suppress(Exception):
            await client.disconnect()
    return end if isinstance(end, Returned) and not gateway.shut.is_set() else gateway.fault or end


async def _talk(client: sdk.ClaudeSDKClient, agent: ClaudeAgent, shift: Shift) -> AgentEnd:
    try:
        await client.connect()
        # The SDK hands this process's environment to the program, so only now may it be filled.
        os.environ.update(agent.proxies)
        await client.query(shift.prompt.current)
        async for message in client.receive_response():
            if isinstance(message, sdk.AssistantMessage):
                for block in message.content:
                    shift.transcript.write(_describe(block, shift.workspace.path))
            elif isinstance(message, sdk.ResultMessage) and not message.is_error:
                return Returned()
            elif isinstance(message, sdk.ResultMessage):
                return Crashed(detail=f"Claude Code gave up: {message.result or message.subtype}")
    except Exception as error:  # The SDK raises plain Exception when the program dies.
        return Crashed(detail=f"Claude Code failed: {error}")
    return Crashed(detail="Claude Code exited before it had finished.")


def _options(agent: ClaudeAgent, shift: Shift, url: str, token: str) -> sdk.ClaudeAgentOptions:
    standing = shift.private / "standing.md"
    standing.write_text(shift.prompt.standing, encoding="utf-8")
    # Emptied, so that no tick inherits settings, hooks or memories from the one before.
    memory = shift.workspace.tmp / "claude"
    remove(memory)
    direct = ",".join(filter(None, ["127.0.0.1", shift.cell.env.get("NO_PROXY")]))
    cell = shift.cell.allowing(
        read=[PROGRAM, standing],
        env={
            **_QUIET,
            "ANTHROPIC_BASE_URL": url,
            agent.account.variable: token,
            "CLAUDE_CONFIG_DIR": str(memory),
            "CLAUDE_CODE_TMPDIR": shift.cell.env["TMPDIR"],
            "NO_PROXY": direct,
            "no_proxy": direct,
        },
    )
    tools = _TOOLS + (_WEB_TOOLS if agent.web else [])
    return sdk.ClaudeAgentOptions(
        cli_path=cell.write_wrapper(shift.private / "claude", PROGRAM),
        cwd=cell.cwd,
        env=dict(cell.env),
        model=shift.model,
        tools=tools,
        allowed_tools=tools,
        permission_mode="dontAsk",
        add_dirs=[shift.workspace.work, shift.workspace.desk],
        # A repository's own settings can run hooks and servers unasked.
        setting_sources=[],
        strict_mcp_config=True,
        verbatim_prompts=True,
        # The provider caches by whole blocks, so the standing text needs a block without the rest.
        system_prompt={"type": "preset", "preset": "claude_code", "exclude_dynamic_sections": True},
        extra_args={"append-system-prompt-file": str(standing), "no-session-persistence": None},
        max_buffer_size=_MAX_MESSAGE_BYTES,
        stderr=lambda line: shift.transcript.write(f"{line}\n"),
    )


def _describe(block: sdk.ContentBlock, workspace: Path) -> str:
    if isinstance(block, sdk.TextBlock):
        return f"{block.text}\n"
    if isinstance(block, sdk.ToolUseBlock):
        subject = next((str(block.input[key]) for key in _SUBJECTS if key in block.input), "")
        for folder in ("work", "desk"):
            subject = subject.replace(f"{workspace / folder}/", "")
        return f"{block.name}: {' '.join(subject.split())}\n"
    return ""
