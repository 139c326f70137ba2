"""A scripted stand-in for the Anthropic Messages API, which real agent programs accept."""

import asyncio
import json
import re
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from aiohttp import web

ApiJson = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool: str | None = None
    arguments: ApiJson = field(default_factory=dict)
    input_tokens: int = 2_000
    output_tokens: int = 200
    # Streams its content, and then never finishes.
    hangs: bool = False


@dataclass(frozen=True)
class Error:
    status: int
    kind: str
    message: str
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Asked:
    body: ApiJson
    headers: Mapping[str, str]

    @property
    def text(self) -> str:
        """Everything that the model was told, in order."""
        return "\n".join(_strings([self.body.get("system"), self.body["messages"]]))

    @property
    def tick(self) -> int:
        found = re.search(r"^# Tick (\d+) of", self.text, re.MULTILINE)
        return int(found[1]) if found else 0

    @property
    def is_a_review(self) -> bool:
        return "# You are reviewing a change" in self.text

    @property
    def is_for_the_assistant(self) -> bool:
        return "# You are Treadle's assistant" in self.text

    @property
    def turn(self) -> int:
        return sum(message["role"] == "assistant" for message in self.body["messages"])


Script = Callable[[Asked], Reply | Error]


def bash(command: str, saying: str = "") -> Reply:
    return Reply(saying, "Bash", {"command": command})


def by_tick(ticks: Sequence[Sequence[Reply | Error]]) -> Script:
    """Keeps no state, so it can serve any number of loops at once."""

    def script(asked: Asked) -> Reply | Error:
        steps = ticks[asked.tick - 1] if 0 < asked.tick <= len(ticks) else ()
        return steps[asked.turn] if asked.turn < len(steps) else Reply("That is all for this tick.")

    return script


class ScriptedModel:
    url: str

    def __init__(self, script: Script, *, pause: float = 0) -> None:
        self.script = script
        self.requests: deque[Asked] = deque(maxlen=500)
        self._pause = pause

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=64 << 20)
        app.add_routes(self._routes())
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def _routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/messages", self._answer)]

    async def _reply_to(self, asked: Asked, allowed: int | None) -> Reply | Error:
        # A request that offers no tools is the program's own housekeeping, such as a title.
        if not asked.body.get("tools"):
            return Reply("ok", input_tokens=10, output_tokens=1)
        self.requests.append(asked)
        reply = self.script(asked)
        await asyncio.sleep(self._pause)
        if isinstance(reply, Reply) and allowed:
            return replace(reply, output_tokens=min(reply.output_tokens, allowed))
        return reply

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        asked = Asked(await request.json(), {k.lower(): v for k, v in request.headers.items()})
        reply = await self._reply_to(asked, asked.body.get("max_tokens"))
        if isinstance(reply, Error):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.message}}
            return web.json_response(error, status=reply.status, headers=reply.headers)
        message = _message(reply, asked.body["model"])
        if not asked.body.get("stream"):
            return web.json_response(message)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in _events(message):
            if reply.hangs and event["type"] == "message_delta":
                await asyncio.Event().wait()
            await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return response


def _message(reply: Reply, model: str) -> ApiJson:
    content: list[ApiJson] = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.tool:
        call = {
            "id": f"toolu_{secrets.token_hex(12)}",
            "name": reply.tool,
            "input": reply.arguments,
        }
        content.append({"type": "tool_use", **call})
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if reply.tool else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens},
    }


def _events(message: ApiJson) -> Iterator[ApiJson]:
    usage = message["usage"]
    opening: ApiJson = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": {**message, **opening}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _strings(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case list():
            for item in value:
                yield from _strings(item)
        case dict():
            yield from _strings([value.get("text"), value.get("content")])
