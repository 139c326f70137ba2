"""Socket Mode: the app connects, and is sent envelopes to acknowledge."""

import asyncio
import json
import uuid
from collections import deque
from contextlib import suppress

from aiohttp import WSMsgType, web

from treadle_bot.demo.slack_server.api.method import TIER_3, Method
from treadle_bot.demo.slack_server.protocol import APP_ID, Json, is_secret, new_secret
from treadle_bot.demo.slack_server.workspace import ChangeCounter
from .dispatcher import Envelope, NotAcknowledged

MAX_CONNECTIONS = 10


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
        self.tickets: deque[str] = deque(maxlen=100)
        self._connections: deque[Connection] = deque()
        self._url = f"ws{origin.removeprefix('http')}/link/"

    def methods(self) -> list[Method]:
        return [Method("apps.connections.open", self._open, None, TIER_3, "app")]

    def _open(self, _arguments: Json) -> Json:
        self.tickets.append(new_secret())
        return {"url": self._url + self.tickets[-1]}

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/link/{ticket}", self._serve)]

    async def send(self, envelope: Envelope) -> Json | None:
        self._connections.rotate()
        if connections := self.open_connections():
            return await connections[0].send(envelope)
        raise NotAcknowledged("The app is not connected.")

    def open_connections(self) -> list[Connection]:
        return [connection for connection in self._connections if not connection.socket.closed]

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        ticket = request.match_info["ticket"]
        if not any(is_secret(ticket, known) for known in self.tickets):
            raise web.HTTPNotFound
        self.tickets.remove(ticket)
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
