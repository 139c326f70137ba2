"""What one open page is told: everything at first, then what has changed."""

from dataclasses import asdict

from treadle_bot.demo.slack_server.content.layout import label, lay_out
from treadle_bot.demo.slack_server.content.markup import glyph
from treadle_bot.demo.slack_server.content.mrkdwn import as_typed
from treadle_bot.demo.slack_server.content.views import Input, Modal, Select
from treadle_bot.demo.slack_server.message import PREVIEW_BYTES, File, SlackMessage
from treadle_bot.demo.slack_server.protocol import BOT_USER, OPERATOR, OTHER_BOT, Json, user_name
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import Channel, SlackWorkspace


def visible_messages(workspace: SlackWorkspace) -> dict[str, SlackMessage]:
    return {
        message.ts: message
        for message in workspace.everything()
        if message.only_for in (None, OPERATOR)
        and workspace.channels[message.channel].is_open_to(OPERATOR)
    }


class Feed:
    def __init__(
        self, workspace: SlackWorkspace, banner: str | None, shortcuts: dict[str, str]
    ) -> None:
        self._workspace = workspace
        self._banner = banner
        self._shortcuts = shortcuts
        self._sent: dict[str, SlackMessage] = {}
        self._sent_views: dict[str, SlackView | None] = {}

    def next_update(self) -> Json:
        before, now = self._sent, visible_messages(self._workspace)
        self._sent = now
        channels = self._workspace.channels.values()
        return {
            "banner": self._banner,
            "shortcuts": self._shortcuts,
            "channels": [_channel(channel) for channel in channels if channel.is_open_to(OPERATOR)],
            "messages": [_message(m) for ts, m in now.items() if before.get(ts) is not m],
            "deleted": [ts for ts in before if ts not in now],
            **self._changed_views(),
        }

    def _changed_views(self) -> Json:
        before = self._sent_views
        now = self._sent_views = {
            "home": self._workspace.homes.get(OPERATOR),
            "modal": self._workspace.modals.get(OPERATOR),
        }
        changed = (key for key in now if key not in before or before[key] is not now[key])
        return {key: _view(now[key]) for key in changed}


def _channel(channel: Channel) -> Json:
    name = user_name(BOT_USER) if channel.kind == "im" else channel.name
    return {"id": channel.id, "name": name, "kind": channel.kind, "archived": channel.archived}


def _message(message: SlackMessage) -> Json:
    return {
        "ts": message.ts,
        "channel": message.channel,
        "thread": message.thread_ts,
        "broadcast": message.broadcast,
        "ephemeral": message.only_for is not None,
        "author": user_name(message.user),
        "bot": message.user == BOT_USER,
        "app": message.user in (BOT_USER, OTHER_BOT),
        "tombstone": message.is_tombstone,
        "edited": message.edited is not None,
        "typed": as_typed(message.text) if message.user == OPERATOR else None,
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
        "preview": file.preview,
        "image": file.image_type is not None,
        "cut": len(file.content) > PREVIEW_BYTES,
    }


def _view(view: SlackView | None) -> Json | None:
    if view is None:
        return None
    if not isinstance(view.shape, Modal):
        return {"id": view.id, "body": asdict(lay_out("", view.shape.blocks))}
    return {
        "id": view.id,
        "title": label(view.shape.title),
        "submit": label(view.shape.submit),
        "errors": view.errors,
        "blocks": [
            _field(key, block) if isinstance(block, Input) else asdict(lay_out("", [block]))
            for key, block in view.blocks.items()
        ],
    }


def _field(block_id: str, block: Input) -> Json:
    control = block.element
    if isinstance(control, Select):
        kind: Json = {"options": [[option.value, label(option.text)] for option in control.options]}
    else:
        kind = {"multiline": control.multiline}
    return {
        "kind": "input",
        "name": block_id,
        "label": label(block.label),
        "hint": label(block.hint),
        "optional": block.optional,
        "placeholder": label(control.placeholder),
        "initial": control.initial,
        **kind,
    }
