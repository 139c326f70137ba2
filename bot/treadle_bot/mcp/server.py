"""The MCP server: carries out one client's tool calls, over standard input and output."""

import asyncio
import json
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from treadle_bot.commands.call import Answer, CommandCall, how_to_drive
from treadle_bot.commands.dispatch import perform
from treadle_bot.views.json import loop_data
from treadle_core.admin.upkeep import Upkeep
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.loop.model import Loop
from treadle_core.text import named
from .tools import MAX_WAIT_S, TOOLS, ToolArguments, wait_of


async def serve_mcp(engine: Engine, folder: Path) -> None:
    """Until the client leaves. Drives the loops that it starts, unless a server does."""
    handler = ToolHandler(engine, folder)

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[tool.listing() for tool in TOOLS.values()])

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        return await handler.answer(call.name, call.arguments or {})

    server = Server(
        "treadle", version=version("treadle"), on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with engine.driving(handler.started), stdio_server() as (incoming, outgoing):
        upkeep = asyncio.create_task(Upkeep(engine).keep_clean())
        await server.run(incoming, outgoing, server.create_initialization_options())
        upkeep.cancel()


class ToolHandler:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self._folder = folder
        self.started: set[str] = set()

    async def answer(self, name: str, arguments: ToolArguments) -> types.CallToolResult:
        try:
            return await self._carry_out(name, arguments)
        except Refused as refusal:
            text = self._engine.settings.last_good().mask(str(refusal))
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)

    async def _carry_out(self, name: str, arguments: ToolArguments) -> types.CallToolResult:
        tool = TOOLS[named(name[:40], TOOLS, "tool")]
        call = CommandCall(self._engine, tool.command(arguments), folder=self._folder)
        wait_s = wait_of(arguments)
        # A client that gives the call up must not leave a loop behind that nobody drives.
        answer = await asyncio.shield(asyncio.create_task(self._perform(call)))
        if tool.verb == "list":
            return _result({"loops": answer.data})
        loop = answer.loops[0]
        if not tool.is_read_only and loop.is_winding_down:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._engine.wind_down([loop]), MAX_WAIT_S)
        elif wait_s and not _is_settled(loop):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wait_for_change(loop), wait_s)
        loop = await asyncio.to_thread(self._engine.files.at_hand, await self._reload(loop))
        return _result(loop_data(call.shown(loop)), *self._remarks(loop))

    async def _perform(self, call: CommandCall) -> Answer:
        answer = await asyncio.to_thread(perform, call)
        if answer.started:
            self.started.add(answer.started.id)
        return answer

    async def _wait_for_change(self, loop: Loop) -> None:
        with self._engine.store.changes() as changes:
            while _progress(await self._reload(loop)) == _progress(loop):
                await changes.wait(MAX_WAIT_S)

    async def _reload(self, loop: Loop) -> Loop:
        return await asyncio.to_thread(self._engine.find, loop.id)

    def _remarks(self, loop: Loop) -> list[str]:
        is_own = loop.id in self.started and not self._engine.lacks_workers
        if _is_settled(loop) or is_own or self._engine.is_driven(loop.id):
            return []
        return [
            "Nothing drives this loop, so it will not go on until a person runs "
            f"{how_to_drive(self._engine, loop)}."
        ]


def _is_settled(loop: Loop) -> bool:
    return loop.has_ended or loop.needs_a_person


def _progress(loop: Loop) -> tuple[str, str | None, int]:
    return loop.phase, loop.reason, loop.budget.ticks


def _result(data: object, *remarks: str) -> types.CallToolResult:
    """The JSON comes as text too, for clients that show their model nothing else."""
    texts = [json.dumps(data, ensure_ascii=False), *remarks]
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in texts], structured_content=data
    )
