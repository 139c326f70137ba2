"""The conversation with one run of the Claude Code program."""

import asyncio
import os
import re
from contextlib import ExitStack, suppress
from decimal import Decimal

import claude_agent_sdk as sdk

from treadle_core.agents.protocol import AgentRun
from treadle_core.loop.outcomes import AgentEnd, Crashed, Returned, TimedOut
from treadle_core.sandbox.supervisor import reap
from .account import ClaudeSettings
from .cost_meter import STAND_IN_MODEL, price
from .gateway import Gateway
from .launch_options import options_for, sandbox_for

_SUBJECTS = ("command", "file_path", "pattern", "query", "url", "question", "goal")
# Enough to update the notes. An agent that works on after asking is only guessing.
_REPLIES_AFTER_ASKING = 3

# Loads the price list once, before job processes are forked.
price(STAND_IN_MODEL, {})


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

        run = closing.enter_context(sandbox_for(agent, agent_run, url, gateway.token).opened())
        client = sdk.ClaudeSDKClient(options_for(agent, agent_run, run, after_tool=hand_in_mail))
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
