"""Treadle's own connection to one of the team's MCP servers, which passes only granted tools."""

import asyncio
import json
import logging
import os
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any, TypeVar

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

from treadle_core.config.hosts import Host
from treadle_core.masking import MASK, real_secrets
from treadle_core.sandbox.network.upstream import Upstream
from treadle_core.text import one_line
from .team_server import TeamServer

_START_WITHIN_S = 15

Answer = TypeVar("Answer", bound=BaseModel)

# The library logs what it cannot read, unmasked.
logging.getLogger("mcp").setLevel(logging.CRITICAL)


class McpLink:
    """It is opened when the agent first asks, and again if it breaks."""

    def __init__(
        self, name: str, server: TeamServer, log: Callable[[str], None], via: Upstream
    ) -> None:
        self.name = name
        self.task: asyncio.Task[None] | None = None
        self._server = server
        self._log = log
        self._via = via

    async def list_tools(self, *_: object) -> types.ListToolsResult:
        tools, cursor = [], None
        try:
            async with asyncio.timeout(_START_WITHIN_S):
                while page := await (await self._client()).list_tools(cursor=cursor):
                    tools += [tool for tool in page.tools if self._allows(tool.name)]
                    if not (cursor := page.next_cursor):
                        break
        except Exception as error:
            self._say(f"The MCP server {self.name} {_trouble(error)}. The agent goes without it.")
        return types.ListToolsResult(tools=[*map(self._masked, tools)])

    async def call(self, _: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        tool = f"{self.name}.{call.name}"
        if not self._allows(call.name):
            return self._failure(f"{tool} is not among the tools that this project is granted.")
        self._say(f"{tool}: {json.dumps(call.arguments or {}, ensure_ascii=False)}")
        try:
            async with asyncio.timeout(self._server.timeout.total_seconds()):
                result = await (await self._client()).call_tool(call.name, call.arguments)
        except Exception as error:
            if self.task and getattr(error, "code", None) == types.CONNECTION_CLOSED:
                self.task.cancel()
            return self._failure(f"{tool} {_trouble(error)}. Go on without it if you can.")
        return self._masked(result)

    def _allows(self, tool: str) -> bool:
        return self._server.tools is None or tool in self._server.tools

    async def _client(self) -> Client:
        if self.task is None or self.task.done() or self.task.cancelling():
            self._opened: asyncio.Future[Client] = asyncio.Future()
            self.task = asyncio.create_task(self._keep_open(self._opened))
        return await asyncio.shield(self._opened)

    async def _keep_open(self, opened: "asyncio.Future[Client]") -> None:
        try:
            async with AsyncExitStack() as stack:
                client = Client(await self._transport(stack))
                opened.set_result(await stack.enter_async_context(client))
                await asyncio.Future()
        except Exception as error:
            if not opened.done():
                opened.set_exception(error)

    async def _transport(self, stack: AsyncExitStack) -> Any:
        server = self._server
        if server.url is None:
            program, *arguments = server.command
            # Never in the checkout, where the agent could choose what it loads.
            start = StdioServerParameters(command=program, args=arguments, env=server.env, cwd="/")
            return stdio_client(start, stack.enter_context(open(os.devnull, "w")))  # noqa: PTH123
        proxy = self._via.proxy_for(Host.parse(server.url), is_plain=server.url[:5] == "http:")
        http = httpx2.AsyncClient(
            headers=server.headers, proxy=proxy, verify=self._via.trusted, timeout=None
        )
        await stack.enter_async_context(http)
        return streamable_http_client(server.url, http_client=http, terminate_on_close=False)

    def _failure(self, text: str) -> types.CallToolResult:
        self._say(text)
        failure = types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        return self._masked(failure)

    def _masked(self, answer: Answer) -> Answer:
        text = answer.model_dump_json(by_alias=True, exclude_unset=True)
        held = [json.dumps(secret)[1:-1] for secret in real_secrets(self._server.secrets)]
        if not any(secret in text for secret in held):
            return answer
        for secret in held:
            text = text.replace(secret, MASK)
        return answer.model_validate_json(text)

    def _say(self, line: str) -> None:
        self._log(f"{one_line(line, 2_000)}\n")


def _trouble(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "gave no answer in time"
    return f"failed: {str(error).rstrip('.') or type(error).__name__}"
