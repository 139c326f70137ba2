"""The conversation with one run of the Claude Code program."""

import asyncio
import logging
import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal

import claude_agent_sdk as sdk

from treadle_core.agents.protocol import AgentRun, reported_fault
from treadle_core.loop.outcomes import (
    AgentEnd,
    Crashed,
    OutOfMoney,
    RateLimited,
    Returned,
    TimedOut,
)
from treadle_core.sandbox.sandboxed_runner import SandboxedRun
from treadle_core.sandbox.supervisor import reap
from .grants import ClaudeGrants
from .launch_options import options_for, sandbox_for

_SUBJECTS = (
    *("command", "file_path", "notebook_path", "pattern", "query", "url"),
    *("question", "goal", "skill", "subject", "description"),
)
# Enough to update the notes. An agent that works on after asking is only guessing.
_REPLIES_AFTER_ASKING = 3

# It warns of a program that the supervisor has reaped before it could.
logging.getLogger("asyncio").setLevel(logging.ERROR)
# It calls it fatal whenever a tick is cut off.
logging.getLogger(sdk.__name__).setLevel(logging.CRITICAL)


def run_session(grants: ClaudeGrants, agent_run: AgentRun) -> AgentEnd:
    # The run is closed, and tells what ended it, only once the event loop is gone.
    with (
        agent_run.sandbox.supervisor.watching(agent_run.limit) as watch,
        sandbox_for(grants, agent_run).opened() as run,
    ):
        end = asyncio.run(_Session(grants, agent_run, run).converse())
    return TimedOut() if watch.timed_out else end


class _Session:
    def __init__(self, grants: ClaudeGrants, agent_run: AgentRun, run: SandboxedRun) -> None:
        self._agent_run = agent_run
        self._client = sdk.ClaudeSDKClient(options_for(grants, agent_run, run, self._after_tool))
        self._replies_since_asking: set[str | None] = set()
        # Without the gateway, only the program knows these.
        self._reported = Decimal(0)
        self._fault: AgentEnd | None = None
        self._reset: datetime | None = None

    async def converse(self) -> AgentEnd:
        talk = asyncio.create_task(self._talk())
        while not talk.done():
            await asyncio.wait([talk], timeout=1)
            reap()
        # Killing the program is quicker than the SDK's orderly shutdown.
        self._agent_run.sandbox.supervisor.clear()
        with suppress(Exception):
            await self._client.disconnect()
        return await talk

    async def _after_tool(self, call: sdk.HookInput, *_: object) -> sdk.HookJSONOutput:
        """Runs between a tool and the model call that follows it."""
        if not call.get("agent_id") and (mail := self._new_mail()):
            await self._client.query(mail)
        return {}

    def _new_mail(self) -> str | None:
        return self._agent_run.channel.new_mail() if self._agent_run.channel else None

    async def _talk(self) -> AgentEnd:
        try:
            await self._client.connect()
            end = await self._turn(self._agent_run.prompt.current)
            while isinstance(end, Returned) and (mail := self._new_mail()):
                end = await self._turn(mail)
        except Exception as error:  # The SDK raises plain Exception when the program dies.
            return Crashed(detail=f"Claude Code failed: {error}")
        return end

    async def _turn(self, text: str) -> AgentEnd:
        """It lasts until the subagents in the background have ended too."""
        await self._client.query(text)
        end: AgentEnd = Crashed(detail="Claude Code exited before it had finished.")
        async for message in self._client.receive_response():
            if isinstance(message, sdk.AssistantMessage):
                self._show(message)
                if len(self._replies_since_asking) > _REPLIES_AFTER_ASKING:
                    return Returned()
            elif isinstance(message, sdk.RateLimitEvent) and message.rate_limit_info.resets_at:
                self._reset = datetime.fromtimestamp(message.rate_limit_info.resets_at, UTC)
            elif isinstance(message, sdk.ResultMessage):
                end = self._result(message)
        return end

    def _show(self, message: sdk.AssistantMessage) -> None:
        agent_run, is_a_subagents = self._agent_run, message.parent_tool_use_id is not None
        for line in filter(None, (_describe(block, agent_run) for block in message.content)):
            agent_run.transcript.write(f"{'Subagent: ' * is_a_subagents}{line}\n")
        if not is_a_subagents:
            for block in message.content:
                if isinstance(block, sdk.TextBlock):
                    agent_run.on_message(block.text)
            self._fault = reported_fault(message.error, said="")
            if agent_run.channel and agent_run.channel.has_asked:
                self._replies_since_asking.add(message.message_id)

    def _result(self, result: sdk.ResultMessage) -> AgentEnd:
        gave_up = Crashed(detail=f"Claude Code gave up: {result.result or result.subtype}")
        if self._agent_run.apis:
            return gave_up if result.is_error else Returned()
        total = max(self._reported, Decimal(f"{result.total_cost_usd or 0:.8f}"))
        self._agent_run.costs.charge(total - self._reported, metered=False)
        self._reported = total
        if result.subtype == "error_max_budget_usd":
            return OutOfMoney(daily=False)
        if result.is_error and isinstance(self._fault, RateLimited) and self._reset:
            return RateLimited(until=self._reset)
        return (self._fault or gave_up) if result.is_error else Returned()


def _describe(block: sdk.ContentBlock, agent_run: AgentRun) -> str:
    if isinstance(block, sdk.TextBlock):
        return block.text
    if not isinstance(block, sdk.ToolUseBlock) or block.name.endswith("report_progress"):
        return ""
    # The proxy logs the calls of the team's tools, and whether they were made.
    if block.name.startswith(tuple(f"mcp__{name}__" for name in agent_run.mcp_servers)):
        return ""
    subject = next((str(block.input[key]) for key in _SUBJECTS if key in block.input), "")
    subject = re.sub(r"(?s) *<<.*", " …", subject)
    return agent_run.describe_call(block.name.rpartition("__")[2], subject)
