"""Answers to a command or click: the payload of its ack, and its response_url."""

import time
from dataclasses import dataclass, field
from typing import Literal

from aiohttp import web

from treadle_bot.demo.slack_server.api.method import Content
from treadle_bot.demo.slack_server.api.router import read_body
from treadle_bot.demo.slack_server.identity import BOT_USER, new_secret
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import Json, Refusal
from treadle_bot.demo.slack_server.workspace import SlackWorkspace

USES = 5
LIFETIME_SECONDS = 30 * 60


class Response(Content):
    response_type: Literal["ephemeral", "in_channel"] = "ephemeral"
    replace_original: bool | None = None
    delete_original: bool = False
    thread_ts: str | None = None


@dataclass
class Interaction:
    """One command or click, for as long as it can be answered."""

    user: str
    channel: str
    clicked: SlackMessage | None = None
    last_answer: SlackMessage | None = None
    uses: int = 0
    began: float = field(default_factory=time.monotonic)

    @property
    def expired(self) -> bool:
        return time.monotonic() - self.began >= LIFETIME_SECONDS


class Responses:
    def __init__(self, workspace: SlackWorkspace, origin: str) -> None:
        self._workspace = workspace
        self._origin = origin
        self._exchanges: dict[str, Interaction] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/respond/{secret}", self._serve)]

    def url_for(self, exchange: Interaction) -> str:
        self._exchanges = {key: old for key, old in self._exchanges.items() if not old.expired}
        secret = new_secret()
        self._exchanges[secret] = exchange
        return f"{self._origin}/respond/{secret}"

    def answer(self, exchange: Interaction, payload: Json) -> None:
        response = Response.read(payload)
        original = exchange.clicked or exchange.last_answer
        current = self._workspace.get(original.ts) if original else None
        # After a click, saying nothing about the original overwrites it.
        replaces = response.replace_original
        if replaces is None:
            replaces = exchange.clicked is not None
        if current and response.delete_original:
            self._workspace.delete(current)
        elif current and replaces:
            self._workspace.put(current.changed(**response.message_fields()))
            return
        if response.text or response.blocks or not response.delete_original:
            exchange.last_answer = self._post(exchange, response)

    def _post(self, exchange: Interaction, response: Response) -> SlackMessage:
        thread_ts = response.thread_ts or (exchange.clicked.thread_ts if exchange.clicked else None)
        only_for = exchange.user if response.response_type == "ephemeral" else None
        draft = self._workspace.draft(exchange.channel, BOT_USER, thread_ts)
        return self._workspace.post(draft.changed(**response.message_fields(), only_for=only_for))

    async def _serve(self, request: web.Request) -> web.Response:
        exchange = self._exchanges.get(request.match_info["secret"])
        if exchange is None or exchange.expired:
            raise web.HTTPNotFound(text="expired_url")
        if exchange.uses >= USES:
            raise web.HTTPNotFound(text="used_url")
        exchange.uses += 1
        try:
            self.answer(exchange, await read_body(request))
        except Refusal as refusal:
            raise web.HTTPBadRequest(text=str(refusal)) from None
        return web.Response(text="ok")
