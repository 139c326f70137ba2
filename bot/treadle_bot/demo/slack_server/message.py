"""A message at one moment, with its files. A change makes a new one."""

import codecs
import mimetypes
import re
import secrets
from typing import Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field

from .content.blocks import parse_blocks
from .content.layout import lay_out
from .content.node import Node
from .protocol import APP_ID, BOT_ID, BOT_USER, OTHER_BOT, SLACKBOT, TEAM_ID, Json, user_name

PREVIEW_BYTES = 16 * 1024
BYTES = "application/octet-stream"

# No SVG, which can hold scripts.
_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def new_file_id() -> str:
    return f"F{secrets.token_hex(5).upper()}"


class File(BaseModel):
    """A file that the bot or a person has shared."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    name: str
    title: str
    content: bytes = Field(repr=False)
    user: str = BOT_USER

    @property
    def image_type(self) -> str | None:
        """Told from the bytes, because a name can lie."""
        signatures = _IMAGE_SIGNATURES.items()
        return next((kind for kind, start in signatures if re.match(start, self.content)), None)

    @property
    def preview(self) -> str | None:
        """How it begins, if it is text."""
        try:
            # An incremental decoder forgives a character that the cut has split.
            text = codecs.getincrementaldecoder("utf-8")().decode(self.content[:PREVIEW_BYTES])
        except UnicodeDecodeError:
            return None
        return None if "\0" in text else text

    @property
    def mimetype(self) -> str:
        named = mimetypes.guess_type(self.name)[0]
        return self.image_type or named or ("text/plain" if self.preview else BYTES)

    @property
    def download_headers(self) -> dict[str, str]:
        return {
            "Content-Type": self.image_type or BYTES,
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(self.name, safe='')}",
            "X-Content-Type-Options": "nosniff",
        }

    def as_json(self, origin: str) -> Json:
        url = f"{origin}/files-pri/{TEAM_ID}-{self.id}/download/{quote(self.name, safe='')}"
        return {
            "id": self.id,
            "name": self.name,
            "title": self.title,
            "size": len(self.content),
            "mimetype": self.mimetype,
            "user": self.user,
            "url_private_download": url,
        }


class SlackMessage(BaseModel):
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
    # The older kind of rich content, in which alerting bots often put all that they say.
    attachments: list[Json] = []
    edited: str | None = None
    broadcast: bool = False
    only_for: str | None = None
    link_names: bool = False
    may_unfurl: bool = True

    @property
    def is_tombstone(self) -> bool:
        return self.user == SLACKBOT

    @property
    def layout(self) -> Node:
        return lay_out(self.text, parse_blocks(self.blocks))

    def changed(self, **fields: object) -> Self:
        return self.model_copy(update=fields)

    def as_json(self, origin: str) -> Json:
        optional = {
            "subtype": "thread_broadcast" if self.broadcast else None,
            "thread_ts": self.thread_ts,
            "edited": self.edited and {"user": self.user, "ts": self.edited},
            "blocks": self.blocks,
            "metadata": self.metadata,
            "files": [file.as_json(origin) for file in self.files],
            "attachments": self.attachments,
            "reactions": [{"name": n, "users": [BOT_USER], "count": 1} for n in self.reactions],
        }
        return {
            "type": "message",
            "ts": self.ts,
            "text": self.text,
            **self._author(),
            **{key: value for key, value in optional.items() if value},
        }

    def _author(self) -> Json:
        if self.user == OTHER_BOT:
            return {"subtype": "bot_message", "bot_id": OTHER_BOT, "username": user_name(OTHER_BOT)}
        if self.is_tombstone:
            return {"subtype": "tombstone", "user": SLACKBOT, "hidden": True, "thread_ts": self.ts}
        by_bot = {"bot_id": BOT_ID, "app_id": APP_ID} if self.user == BOT_USER else {}
        return {"user": self.user, "team": TEAM_ID, **by_bot}


def tombstone(channel: str, ts: str) -> SlackMessage:
    """What stands in for the deleted root of a thread."""
    return SlackMessage(channel=channel, ts=ts, user=SLACKBOT, text="This message was deleted.")
