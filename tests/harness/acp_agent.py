"""A small ACP agent. Its argument is a Python file whose `turn(agent)` is what it does."""

import asyncio
import json
import os
import runpy
import sys
from pathlib import Path

import acp
from acp import schema


class Agent:
    def __init__(self, script):
        self.script = script
        self.cancelled = asyncio.Event()
        self.model = None

    def on_connect(self, client):
        self.client = client

    async def initialize(self, client_capabilities, **_):
        self.offered = client_capabilities
        return schema.InitializeResponse(protocol_version=self.script.get("VERSION", 1))

    async def new_session(self, **_):
        return schema.NewSessionResponse(session_id="s", config_options=self.script.get("OPTIONS"))

    async def set_config_option(self, value, **_):
        self.model = value
        return schema.SetSessionConfigOptionResponse(config_options=[])

    async def prompt(self, **_):
        return schema.PromptResponse(stop_reason=await self.script["turn"](self) or "end_turn")

    async def cancel(self, **_):
        self.cancelled.set()

    async def say(self, text):
        content = schema.TextContentBlock(type="text", text=text)
        await self.client.session_update("s", schema.AgentMessageChunk(content=content))

    async def cost(self, amount, currency="USD"):
        cost = schema.Cost(amount=amount, currency=currency)
        await self.client.session_update("s", schema.UsageUpdate(used=1, size=9, cost=cost))

    async def forever(self):
        await asyncio.Event().wait()

    def fix(self):
        Path("app.txt").write_text("fixed\n")

    def print(self, text):
        """Straight to standard output, past the library."""
        os.set_blocking(self.wire.fileno(), True)
        self.wire.write(text)
        self.wire.flush()

    def line(self, **message):
        return json.dumps({"jsonrpc": "2.0", **message}) + "\n"


if __name__ == "__main__":
    agent = Agent(runpy.run_path(sys.argv[1], {"os": os, "acp": acp, "schema": schema}))
    agent.wire = os.fdopen(os.dup(1), "w")
    asyncio.run(acp.run_agent(agent))
