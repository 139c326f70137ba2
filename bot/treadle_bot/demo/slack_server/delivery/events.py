"""What people do to messages, and the events that tell the app of it."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from treadle_bot.demo.slack_server.content.markup import BROADCASTS, encode
from treadle_bot.demo.slack_server.message import File, SlackMessage, new_file_id, tombstone
from treadle_bot.demo.slack_server.protocol import (
    APP_ID,
    BOT_USER,
    OTHER_BOT,
    TEAM_ID,
    USER_NAMES,
    AppGrant,
    Json,
    Refusal,
)
from treadle_bot.demo.slack_server.workspace import Channel, SlackWorkspace
from .dispatcher import Dispatcher, Envelope


@dataclass(frozen=True)
class Events:
    """Which events the app is sent, and what they hold."""

    workspace: SlackWorkspace
    app: AppGrant
    dispatcher: Dispatcher

    async def posted(self, message: SlackMessage, *, retry: int = 0) -> None:
        body = message.as_json(self.workspace.origin) | {"event_ts": message.ts}
        if message.files and self.workspace.channels[message.channel].is_shared:
            body["files"] = [{"id": f.id, "file_access": "check_file_info"} for f in message.files]
        # Only this event has the subtype. A mention and the history show the files without it.
        shared = {"subtype": "file_share"} if message.files else {}
        await self._message(message.channel, shared | body, retry)
        await self._mention(message, body, retry)

    async def changed(self, old: SlackMessage, new: SlackMessage) -> None:
        bodies = {
            "message": self.workspace.describe(new),
            "previous_message": self.workspace.describe(old),
        }
        change = self._hidden("message_changed") | bodies
        await self._message(new.channel, change)
        await self._mention(new, change["message"] | {"event_ts": change["event_ts"]})

    async def deleted(self, old: SlackMessage) -> None:
        bodies = {"deleted_ts": old.ts, "previous_message": self.workspace.describe(old)}
        await self._message(old.channel, self._hidden("message_deleted") | bodies)

    async def home_opened(self, user: str) -> None:
        if "app_home_opened" not in self.app.events:
            return
        home = self.workspace.homes.get(user)
        event = {
            "type": "app_home_opened",
            "user": user,
            "channel": self.workspace.dm(user).id,
            "tab": "home",
            "event_ts": self.workspace.next_ts(),
            **({"view": home.as_json()} if home else {}),
        }
        await self._send(event)

    def _hidden(self, subtype: str) -> Json:
        """Its `ts` is that of the change, not of the message."""
        now = self.workspace.next_ts()
        return {"type": "message", "subtype": subtype, "hidden": True, "ts": now, "event_ts": now}

    async def _message(self, channel_id: str, body: Json, retry: int = 0) -> None:
        channel = self.workspace.channels[channel_id]
        if self._hears(channel, f"message.{channel.family}", f"{channel.family}:history"):
            await self._send(body | {"channel": channel.id, "channel_type": channel.kind}, retry)

    async def _mention(self, message: SlackMessage, body: Json, retry: int = 0) -> None:
        channel = self.workspace.channels[message.channel]
        mentioned = channel.kind != "im" and f"<@{BOT_USER}" in message.text
        if mentioned and self._hears(channel, "app_mention", "app_mentions:read"):
            await self._send(body | {"type": "app_mention", "channel": channel.id}, retry)

    def _hears(self, channel: Channel, event: str, scope: str) -> bool:
        return channel.bot_is_member and event in self.app.events and scope in self.app.scopes

    async def _send(self, event: Json, retry: int = 0) -> None:
        shared = {"is_ext_shared_channel": self.workspace.channels[event["channel"]].is_shared}
        await self.dispatcher.deliver_event(
            Envelope("events_api", _callback(event) | shared, retry)
        )


def _callback(event: Json) -> Json:
    digest = hashlib.sha256(f"{event['type']} {event['event_ts']}".encode()).hexdigest()
    bot = {"team_id": TEAM_ID, "user_id": BOT_USER, "is_bot": True, "is_enterprise_install": False}
    return {
        "type": "event_callback",
        "team_id": TEAM_ID,
        "api_app_id": APP_ID,
        "event": event,
        "event_id": "Ev" + digest[:10].upper(),
        "event_time": int(float(event["event_ts"])),
        "authorizations": [bot],
    }


@dataclass(frozen=True)
class UserActions:
    """Writing, editing and deleting messages, from a test or from the page."""

    workspace: SlackWorkspace
    events: Events

    async def say(
        self,
        text: str,
        user: str,
        channel: str,
        thread_ts: str | None,
        files: Mapping[str, bytes],
        attachments: Sequence[Json] = (),
    ) -> SlackMessage:
        if self.workspace.entered_by(user, channel).archived:
            raise Refusal("is_archived")
        shared = [
            File(id=new_file_id(), name=name, title=name, content=content, user=user)
            for name, content in files.items()
        ]
        draft = self.workspace.draft(channel, user, thread_ts)
        message = draft.changed(text=text, files=shared, attachments=list(attachments))
        await self.events.posted(self.workspace.put(message))
        return message

    async def edit(self, message: SlackMessage, text: str) -> SlackMessage:
        old = self._current(message)
        if old.user in (BOT_USER, OTHER_BOT):
            raise Refusal("cant_update_message")
        if not text.strip() and not old.files:
            raise Refusal("no_text")
        # Slack stamps an edit in whole seconds, so two edits can share a stamp.
        new = self.workspace.put(old.changed(text=text, edited=f"{int(time.time())}.000000"))
        await self.events.changed(old, new)
        return new

    async def retract(self, message: SlackMessage) -> None:
        old = self._current(message)
        if self.workspace.replies(old.channel, old.ts):
            await self.events.changed(old, self.workspace.put(tombstone(old.channel, old.ts)))
            return
        await self._remove(old)
        root = self.workspace.find(old.channel, old.thread_ts) if old.thread_ts else None
        if root and root.is_tombstone and not self.workspace.replies(root.channel, root.ts):
            await self._remove(root)

    def encode(self, typed: str, *, labelled: bool = False) -> str:
        """Commands carry a user's name beside the id. Messages carry the id alone."""
        mentions = {f"@{name}": f"<!{name}>" for name in BROADCASTS}
        for user, name in USER_NAMES.items():
            mentions[f"@{name.lower()}"] = f"<@{user}|{name.lower()}>" if labelled else f"<@{user}>"
        for channel in self.workspace.channels.values():
            if channel.kind != "im":
                label = channel.name if channel.kind == "channel" else ""
                mentions[f"#{channel.name.lower()}"] = f"<#{channel.id}|{label}>"
        return encode(typed, mentions)

    async def _remove(self, message: SlackMessage) -> None:
        self.workspace.delete(message)
        await self.events.deleted(message)

    def _current(self, message: SlackMessage) -> SlackMessage:
        current = self.workspace.existing(message.channel, message.ts)
        if self.workspace.channels[current.channel].archived:
            raise Refusal("is_archived")
        return current
