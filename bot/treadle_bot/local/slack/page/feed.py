"""What one open page is told: everything at first, then what has changed."""

import codecs
from dataclasses import asdict

from treadle_bot.local.slack.content.emoji import glyph
from treadle_bot.local.slack.identity import BOT_USER, OPERATOR, user_name
from treadle_bot.local.slack.message import File, Message
from treadle_bot.local.slack.protocol import Json
from treadle_bot.local.slack.workspace import Channel, Workspace

PREVIEW_BYTES = 16 * 1024


def visible_messages(workspace: Workspace) -> dict[str, Message]:
    return {
        message.ts: message
        for message in workspace.everything()
        if message.only_for in (None, OPERATOR)
        and workspace.channels[message.channel].is_open_to(OPERATOR)
    }


class Feed:
    def __init__(self, workspace: Workspace, banner: str | None) -> None:
        self._workspace = workspace
        self._banner = banner
        self._sent: dict[str, Message] = {}

    def news(self) -> Json:
        before, now = self._sent, visible_messages(self._workspace)
        self._sent = now
        channels = self._workspace.channels.values()
        return {
            "banner": self._banner,
            "channels": [_channel(channel) for channel in channels if channel.is_open_to(OPERATOR)],
            "messages": [_message(m) for ts, m in now.items() if before.get(ts) is not m],
            "deleted": [ts for ts in before if ts not in now],
        }


def _channel(channel: Channel) -> Json:
    name = user_name(BOT_USER) if channel.kind == "im" else channel.name
    return {"id": channel.id, "name": name, "kind": channel.kind, "archived": channel.archived}


def _message(message: Message) -> Json:
    return {
        "ts": message.ts,
        "channel": message.channel,
        "thread": message.thread_ts,
        "broadcast": message.broadcast,
        "ephemeral": message.only_for is not None,
        "author": user_name(message.user),
        "bot": message.user == BOT_USER,
        "body": asdict(message.layout),
        "reactions": [{"name": name, "glyph": glyph(name)} for name in message.reactions],
        "files": [_file(file) for file in message.files],
    }


def _file(file: File) -> Json:
    return {
        "id": file.id,
        "name": file.name,
        "title": file.title,
        "size": len(file.content),
        "preview": _preview(file.content),
        "cut": len(file.content) > PREVIEW_BYTES,
    }


def _preview(content: bytes) -> str | None:
    try:
        # An incremental decoder forgives a character that the cut has split.
        text = codecs.getincrementaldecoder("utf-8")().decode(content[:PREVIEW_BYTES])
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text
