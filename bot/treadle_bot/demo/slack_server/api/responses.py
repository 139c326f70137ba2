"""Answers to a command or click: the payload of its ack, and its response_url."""

import time
from dataclasses import dataclass, field
from typing import Literal

from aiohttp import web

from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import BOT_USER, Json, Refusal, new_secret
from treadle_bot.demo.slack_server.workspace import SlackWorkspace
from .method import Content
from .router import read_body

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
    def __init__(self, workspace: SlackWorkspace) -> None:
        self._workspace = workspace
        self._interactions: dict[str, Interaction] = {}

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/respond/{secret}", self._serve)]

    def url_for(self, interaction: Interaction) -> str:
        self._interactions = {
            key: old for key, old in self._interactions.items() if not old.expired
        }
        secret = new_secret()
        self._interactions[secret] = interaction
        return f"{self._workspace.origin}/respond/{secret}"

    def answer(self, interaction: Interaction, payload: Json) -> None:
        response = Response.read(payload)
        original = interaction.clicked or interaction.last_answer
        current = self._workspace.get(original.ts) if original else None
        # After a click, saying nothing about the original overwrites it.
        replaces = response.replace_original
        if replaces is None:
            replaces = interaction.clicked is not None
        if current and response.delete_original:
            self._workspace.delete(current)
        elif current and replaces:
            self._workspace.put(current.changed(**response.message_fields()))
            return
        if response.text or response.blocks or not response.delete_original:
            interaction.last_answer = self._post(interaction, response)

    def _post(self, interaction: Interaction, response: Response) -> SlackMessage:
        thread_ts = response.thread_ts or (
            interaction.clicked.thread_ts if interaction.clicked else None
        )
        only_for = interaction.user if response.response_type == "ephemeral" else None
        draft = self._workspace.draft(interaction.channel, BOT_USER, thread_ts)
        return self._workspace.post(draft.changed(**response.message_fields(), only_for=only_for))

    async def _serve(self, request: web.Request) -> web.Response:
        interaction = self._interactions.get(request.match_info["secret"])
        if interaction is None or interaction.expired:
            raise web.HTTPNotFound(text="expired_url")
        if interaction.uses >= USES:
            raise web.HTTPNotFound(text="used_url")
        interaction.uses += 1
        try:
            self.answer(interaction, await read_body(request))
        except Refusal as refusal:
            raise web.HTTPBadRequest(text=str(refusal)) from None
        return web.Response(text="ok")
