"""The two ways to reach the app: Socket Mode, and signed HTTP requests."""

import asyncio
import hmac
import json
import time
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp
from aiohttp import WSMsgType, web

from treadle_bot.demo.slack_server.api.method import TIER_3, Method
from treadle_bot.demo.slack_server.delivery.dispatcher import Envelope, NotAcknowledged
from treadle_bot.demo.slack_server.protocol import APP_ID, Json, is_secret, new_secret
from treadle_bot.demo.slack_server.workspace import ChangeCounter

MAX_CONNECTIONS = 10
FORM = "application/x-www-form-urlencoded"


class Connection:
    def __init__(self, socket: web.WebSocketResponse) -> None:
        self.socket = socket
        self._awaited: dict[str, asyncio.Future[Json | None]] = {}

    async def send(self, envelope: Envelope) -> Json | None:
        envelope_id = str(uuid.uuid4())
        ack = self._awaited[envelope_id] = asyncio.Future[Json | None]()
        try:
            await self.socket.send_json(_frame(envelope_id, envelope))
            return await ack
        except ConnectionError:
            raise NotAcknowledged("The app disconnected.") from None
        finally:
            del self._awaited[envelope_id]

    async def read_acks(self) -> None:
        try:
            async for frame in self.socket:
                if frame.type is WSMsgType.TEXT:
                    self._take_ack(frame.data)
        finally:
            for ack in self._awaited.values():
                if not ack.done():
                    ack.set_exception(ConnectionResetError())

    def _take_ack(self, text: str) -> None:
        with suppress(ValueError, LookupError, TypeError, asyncio.InvalidStateError):
            frame = json.loads(text)
            self._awaited[frame["envelope_id"]].set_result(frame.get("payload"))


class SocketMode:
    """The app connects, and each envelope goes to one of its connections."""

    def __init__(self, origin: str) -> None:
        self.arrivals = ChangeCounter()
        self._ticket = new_secret()
        self._connections: deque[Connection] = deque()
        self._url = f"ws{origin.removeprefix('http')}/link/{self._ticket}"

    def methods(self) -> list[Method]:
        return [Method("apps.connections.open", lambda _: {"url": self._url}, None, TIER_3, "app")]

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/link/{ticket}", self._serve)]

    async def connected(self) -> None:
        while not self._open_connections():
            await self.arrivals.after(self.arrivals.count)

    async def send(self, envelope: Envelope) -> Json | None:
        self._connections.rotate()
        if connections := self._open_connections():
            return await connections[0].send(envelope)
        raise NotAcknowledged("The app is not connected.")

    def _open_connections(self) -> list[Connection]:
        return [connection for connection in self._connections if not connection.socket.closed]

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        if not is_secret(request.match_info["ticket"], self._ticket):
            raise web.HTTPNotFound
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        if len(self._connections) >= MAX_CONNECTIONS:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
        else:
            await self._keep(Connection(socket))
        return socket

    async def _keep(self, connection: Connection) -> None:
        await connection.socket.send_json(_hello(len(self._connections) + 1))
        self._connections.append(connection)
        self.arrivals.announce()
        try:
            await connection.read_acks()
        finally:
            self._connections.remove(connection)


def _hello(connections: int) -> Json:
    return {"type": "hello", "num_connections": connections, "connection_info": {"app_id": APP_ID}}


def _frame(envelope_id: str, envelope: Envelope) -> Json:
    submits = envelope.payload.get("type") == "view_submission"
    frame = {
        "envelope_id": envelope_id,
        "type": envelope.type,
        "payload": envelope.payload,
        "accepts_response_payload": submits or envelope.type == "slash_commands",
    }
    if envelope.type == "events_api":
        frame["retry_attempt"] = envelope.retry
        frame["retry_reason"] = "timeout" if envelope.retry else ""
    return frame


@dataclass(frozen=True)
class SignedHttp:
    """HTTP mode: each envelope is a signed request to the app."""

    url: str
    signing_secret: str = field(repr=False)

    async def send(self, envelope: Envelope) -> Json | None:
        content_type, body = _encode(envelope)
        headers = {"Content-Type": content_type, **self._signature(body)}
        if envelope.retry:
            headers["X-Slack-Retry-Num"] = str(envelope.retry)
            headers["X-Slack-Retry-Reason"] = "http_timeout"
        try:
            async with aiohttp.request("POST", self.url, data=body, headers=headers) as response:
                return await _read_ack(response)
        except aiohttp.ClientError as error:
            raise NotAcknowledged(f"The app could not be reached: {error}") from error

    def _signature(self, body: str) -> dict[str, str]:
        now = str(int(time.time()))
        digest = hmac.new(self.signing_secret.encode(), f"v0:{now}:{body}".encode(), "sha256")
        return {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={digest.hexdigest()}"}


def _encode(envelope: Envelope) -> tuple[str, str]:
    match envelope.type:
        case "slash_commands":
            return FORM, urlencode(envelope.payload)
        case "interactive":
            return FORM, urlencode({"payload": json.dumps(envelope.payload)})
        case "events_api":
            return "application/json", json.dumps(envelope.payload)


async def _read_ack(response: aiohttp.ClientResponse) -> Json | None:
    if response.status != 200:
        raise NotAcknowledged(f"The app answered with HTTP {response.status}.")
    text = await response.text()
    if not text:
        return None
    return json.loads(text) if response.content_type == "application/json" else {"text": text}
