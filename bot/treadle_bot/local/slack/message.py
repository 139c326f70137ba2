"""A message at one moment. A change makes a new one."""

import mimetypes
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from treadle_bot.local.slack.content import reach
from treadle_bot.local.slack.content.blocks import buttons_of, parse_blocks
from treadle_bot.local.slack.content.layout import lay_out
from treadle_bot.local.slack.content.node import Node
from treadle_bot.local.slack.identity import APP_ID, BOT_ID, BOT_USER, TEAM_ID
from treadle_bot.local.slack.protocol import Json


class File(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    name: str
    title: str
    content: bytes = Field(repr=False)

    def as_json(self) -> Json:
        return {
            "id": self.id,
            "name": self.name,
            "title": self.title,
            "size": len(self.content),
            "mimetype": mimetypes.guess_type(self.name)[0] or "application/octet-stream",
            "user": BOT_USER,
        }


class Message(BaseModel):
    model_config = ConfigDict(frozen=True)

    channel: str
    ts: str
    user: str
    thread_ts: str | None = None
    text: str = ""
    blocks: list[Json] = []
    metadata: Json | None = None
    reactions: list[str] = []
    files: list[File] = []
    broadcast: bool = False
    only_for: str | None = None
    link_names: bool = False
    may_unfurl: bool = True

    @property
    def layout(self) -> Node:
        return lay_out(self.text, parse_blocks(self.blocks))

    @property
    def shown(self) -> str:
        """What a person reads, button labels included: no marks, markup or entities."""
        return self.layout.shown

    @property
    def buttons(self) -> dict[str, str]:
        return {
            button.action_id: button.value or ""
            for block in parse_blocks(self.blocks)
            for button in buttons_of(block)
            if button.action_id
        }

    @property
    def pings(self) -> list[str]:
        """Whom Slack would notify: user ids, "here", "channel" and "everyone"."""
        return reach.pings(self.text, parse_blocks(self.blocks), link_names=self.link_names)

    @property
    def unfurls(self) -> bool:
        """Whether Slack could fetch a link in it."""
        return self.may_unfurl and reach.has_link(self.text, parse_blocks(self.blocks))

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def as_json(self) -> Json:
        by_bot = {"bot_id": BOT_ID, "app_id": APP_ID} if self.user == BOT_USER else {}
        optional = {
            "subtype": "thread_broadcast" if self.broadcast else None,
            "thread_ts": self.thread_ts,
            "blocks": self.blocks,
            "metadata": self.metadata,
            "files": [file.as_json() for file in self.files],
            "reactions": [{"name": n, "users": [BOT_USER], "count": 1} for n in self.reactions],
        }
        return {
            "type": "message",
            "ts": self.ts,
            "user": self.user,
            "team": TEAM_ID,
            "text": self.text,
            **by_bot,
            **{key: value for key, value in optional.items() if value},
        }
