"""Lets an agent call the team's MCP servers, which run outside the sandbox with their credentials.

To the agent each is a program, which every MCP client can start. That program only passes its
input and output to a port of this proxy.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from treadle_core.sandbox.network.upstream import Upstream
from treadle_core.sandbox.shell import SHELL
from treadle_core.sandbox.transcript import Transcript
from .mcp_link import McpLink
from .team_server import TeamServer

_MAX_LINE_BYTES = 16_000_000
_PIPE = 'exec 3<>"/dev/tcp/127.0.0.1/$0"; echo "$1" >&3; cat <&3 & cat >&3; kill $!'


class McpProxy:
    def __init__(
        self, servers: Mapping[str, TeamServer], transcript: Transcript, via: Upstream
    ) -> None:
        self._links = {
            secrets.token_hex(16): McpLink(name, server, transcript.write, via)
            for name, server in servers.items()
        }
        self._sessions: set[asyncio.Task[Any]] = set()

    def command(self, name: str, port: int) -> list[str]:
        token = next(token for token, link in self._links.items() if link.name == name)
        return [SHELL, "-c", _PIPE, str(port), token]

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[int]:
        listener = await asyncio.start_server(self._serve, "127.0.0.1", 0, limit=_MAX_LINE_BYTES)
        try:
            yield listener.sockets[0].getsockname()[1]
        finally:
            listener.close()
            tasks = [*self._sessions, *(link.task for link in self._links.values() if link.task)]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._sessions.add(cast(asyncio.Task[Any], asyncio.current_task()))
        with suppress(Exception, asyncio.CancelledError):
            if link := self._links.get((await reader.readline()).decode().strip()):
                server = Server(link.name, on_list_tools=link.list_tools, on_call_tool=link.call)
                lines = cast(anyio.AsyncFile[str], _Lines(reader, writer))
                async with stdio_server(lines, lines) as (incoming, outgoing):
                    await server.run(incoming, outgoing, server.create_initialization_options())
        writer.close()


class _Lines:
    """A socket, as the library wants standard input and output."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()
