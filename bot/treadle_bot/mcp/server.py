"""The MCP server, on standard input and output."""

from importlib.metadata import version
from pathlib import Path

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from treadle_bot.mcp.tool_handler import ToolHandler
from treadle_bot.mcp.tools import TOOLS
from treadle_core.engine.engine import Engine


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
        await server.run(incoming, outgoing, server.create_initialization_options())
