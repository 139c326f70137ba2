"""The channels, the messages in them, and the views that people have open."""

import asyncio
import hashlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .message import SlackMessage
from .protocol import Json, Refusal, user_name
from .view import SlackView

GENERAL = "C0GENERAL"


class ChangeCounter:
    """A count of changes that tasks can wait on without missing one."""

    def __init__(self) -> None:
        self.count = 0
        self._next = asyncio.Event()

    def announce(self) -> None:
        self.count += 1
        self._next.set()
        self._next = asyncio.Event()

    async def after(self, count: int) -> None:
        if self.count == count:
            await self._next.wait()


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    kind: Literal["channel", "group", "im"] = "channel"
    bot_is_member: bool = True
    archived: bool = False
    partner: str | None = None
    # With another organisation.
    is_shared: bool = False

    @property
    def family(self) -> str:
        """Slack's word for this kind in scopes (`groups:history`) and events (`message.groups`)."""
        return "im" if self.kind == "im" else f"{self.kind}s"

    @property
    def is_seen_by_bot(self) -> bool:
        return self.kind == "channel" or self.bot_is_member

    def is_open_to(self, user: str) -> bool:
        return self.partner in (None, user)


def channel_id(name: str) -> str:
    """The same in every run, so that ids which the app has stored stay good."""
    if name == "general":
        return GENERAL
    return "C" + hashlib.sha256(name.encode()).hexdigest()[:10].upper()


class SlackWorkspace:
    def __init__(self) -> None:
        self.origin = ""
        self.changes = ChangeCounter()
        self.channels = {GENERAL: Channel(GENERAL, "general")}
        self.groups: dict[str, list[str]] = {}
        self.modals: dict[str, SlackView] = {}
        self.homes: dict[str, SlackView] = {}
        self._messages: dict[str, SlackMessage] = {}
        self._last_microsecond = 0

    def put_channel(self, channel: Channel) -> Channel:
        self.channels[channel.id] = channel
        self.changes.announce()
        return channel

    def dm(self, user: str) -> Channel:
        channel = Channel(f"D{user[1:]}", user_name(user), "im", partner=user)
        return self.channels.get(channel.id) or self.put_channel(channel)

    def entered_by(self, user: str, channel_id: str) -> Channel:
        channel = self.channels.get(channel_id)
        if channel is None or not channel.is_open_to(user):
            raise Refusal("channel_not_found")
        return channel

    def seen_by_bot(self, channel_id: str) -> Channel:
        channel = self.channels.get(channel_id)
        if channel is None or not channel.is_seen_by_bot:
            raise Refusal("channel_not_found")
        return channel

    def joined_by_bot(self, channel_id: str) -> Channel:
        channel = self.seen_by_bot(channel_id)
        if not channel.bot_is_member:
            raise Refusal("not_in_channel")
        return channel

    def writable_by_bot(self, channel_id: str) -> Channel:
        if self.seen_by_bot(channel_id).archived:
            raise Refusal("is_archived")
        return self.joined_by_bot(channel_id)

    def next_ts(self) -> str:
        self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
        seconds, microseconds = divmod(self._last_microsecond, 1_000_000)
        return f"{seconds}.{microseconds:06}"

    def draft(self, channel: str, user: str, thread_ts: str | None = None) -> SlackMessage:
        """An empty message with the next timestamp, for `put`."""
        root = self.root_of(channel, thread_ts) if thread_ts else None
        return SlackMessage(channel=channel, ts=self.next_ts(), user=user, thread_ts=root)

    def put(self, message: SlackMessage) -> SlackMessage:
        self._messages[message.ts] = message
        self.changes.announce()
        return message

    def post(self, message: SlackMessage) -> SlackMessage:
        """Slack takes an ephemeral message for a thread with no replies, and never shows it."""
        root = message.thread_ts
        is_unseen = message.only_for and root and not self.replies(message.channel, root)
        return message if is_unseen else self.put(message)

    def delete(self, message: SlackMessage) -> None:
        self._messages.pop(message.ts, None)
        self.changes.announce()

    def restore(self, channels: Iterable[Channel], messages: Iterable[SlackMessage]) -> None:
        self.channels = {channel.id: channel for channel in channels} | self.channels
        for message in messages:
            self.put(message)
            self._last_microsecond = max(self._last_microsecond, int(message.ts.replace(".", "")))

    def everything(self) -> list[SlackMessage]:
        """Every message, the ephemeral ones too, oldest first."""
        return list(self._messages.values())

    def get(self, ts: str) -> SlackMessage | None:
        return self._messages.get(ts)

    def find(self, channel: str, ts: str) -> SlackMessage | None:
        """A message that the Web API can name, which an ephemeral one is not."""
        message = self.get(ts)
        return message if message and message.channel == channel and not message.only_for else None

    def existing(self, channel: str, ts: str) -> SlackMessage:
        message = self.find(channel, ts)
        if message is None or message.is_tombstone:
            raise Refusal("message_not_found")
        return message

    def posted_in(self, channel: str) -> list[SlackMessage]:
        return [m for m in self._messages.values() if m.channel == channel and not m.only_for]

    def replies(self, channel: str, root: str) -> list[SlackMessage]:
        return [message for message in self.posted_in(channel) if message.thread_ts == root]

    def root_of(self, channel: str, ts: str) -> str | None:
        """The thread that a timestamp names. Replies keep one alive after its root is deleted."""
        if message := self.find(channel, ts):
            return message.thread_ts or message.ts
        return ts if self.replies(channel, ts) else None

    def describe(self, message: SlackMessage) -> Json:
        """As the app is told it. A root that has replies names itself as the thread."""
        replies = [] if message.thread_ts else self.replies(message.channel, message.ts)
        thread = {"thread_ts": message.ts, "reply_count": len(replies)} if replies else {}
        return message.as_json(self.origin) | thread

    def show(self, view: SlackView) -> SlackView:
        views = self.homes if view.shape.type == "home" else self.modals
        views[view.user] = view
        self.changes.announce()
        return view

    def close_modal(self, user: str, view_id: str) -> None:
        if user in self.modals and self.modals[user].id == view_id:
            del self.modals[user]
            self.changes.announce()
