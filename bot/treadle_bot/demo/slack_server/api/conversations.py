"""conversations.open, .join, .info, .history and .replies."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from pydantic import NonNegativeInt

from treadle_bot.demo.slack_server.message import SlackMessage, tombstone
from treadle_bot.demo.slack_server.protocol import BOT_USER, USER_ID, AppGrant, Json, Refusal
from treadle_bot.demo.slack_server.workspace import SlackWorkspace
from .method import TIER_3, Arguments, Method, require_scope

DEFAULT_PAGE, MAX_PAGE = 100, 999
CURSOR_PREFIX = "next_ts:"


class Open(Arguments):
    users: str = ""


class Join(Arguments):
    channel: str


class History(Arguments):
    channel: str
    oldest: Decimal = Decimal(0)
    latest: Decimal | None = None
    inclusive: bool = False
    limit: NonNegativeInt = DEFAULT_PAGE
    cursor: str = ""
    include_all_metadata: bool = False

    def covers(self, message: SlackMessage) -> bool:
        ts, latest = Decimal(message.ts), self.latest or Decimal("Infinity")
        return self.oldest <= ts <= latest if self.inclusive else self.oldest < ts < latest


class ThreadReplies(History):
    ts: str


@dataclass(frozen=True)
class Conversations:
    workspace: SlackWorkspace
    app: AppGrant

    def methods(self) -> list[Method]:
        return [
            Method("conversations.open", self._open, "im:write", TIER_3),
            Method("conversations.join", self._join, "channels:join", TIER_3),
            Method("conversations.info", self._info, None, TIER_3),
            Method("conversations.history", self._history, None, TIER_3),
            Method("conversations.replies", self._replies, None, TIER_3),
        ]

    def _open(self, arguments: Json) -> Json:
        users = set(filter(None, Open.read(arguments).users.split(",")))
        if not users:
            raise Refusal("users_list_not_supplied")
        if not all(re.fullmatch(USER_ID, user) for user in users):
            raise Refusal("user_not_found")
        if len(users) > 1:
            require_scope("mpim:write", self.app.scopes)
            raise Refusal("too_many_users")
        if BOT_USER in users:
            raise Refusal("cannot_dm_bot")
        known = set(self.workspace.channels)
        channel = self.workspace.dm(users.pop())
        already = {"no_op": True, "already_open": True} if channel.id in known else {}
        return {"channel": {"id": channel.id}, **already}

    def _join(self, arguments: Json) -> Json:
        channel = self.workspace.seen_by_bot(Join.read(arguments).channel)
        if channel.kind != "channel":
            raise Refusal("method_not_supported_for_channel_type")
        if channel.archived:
            raise Refusal("is_archived")
        self.workspace.put_channel(replace(channel, bot_is_member=True))
        warning = {"warning": "already_in_channel"} if channel.bot_is_member else {}
        return {"channel": {"id": channel.id, "name": channel.name, "is_member": True}, **warning}

    def _info(self, arguments: Json) -> Json:
        channel = self.workspace.seen_by_bot(Join.read(arguments).channel)
        require_scope(f"{channel.family}:read", self.app.scopes)
        return {"channel": {"id": channel.id, "is_ext_shared": channel.is_shared}}

    def _history(self, arguments: Json) -> Json:
        query = History.read(arguments)
        self._require_access(query.channel)
        posted = self.workspace.posted_in(query.channel)
        listed = [m for m in posted if (m.broadcast or not m.thread_ts) and query.covers(m)]
        page, paging = _page(listed, query, newest_first=True)
        return {"messages": [self._listed(message, query) for message in page], **paging}

    def _replies(self, arguments: Json) -> Json:
        query = ThreadReplies.read(arguments)
        self._require_access(query.channel)
        root_ts = self.workspace.root_of(query.channel, query.ts)
        if root_ts is None:
            raise Refusal("thread_not_found")
        replies = [m for m in self.workspace.replies(query.channel, root_ts) if query.covers(m)]
        page, paging = _page(replies, query, newest_first=False)
        # The root leads every page, whatever the range.
        root = self.workspace.find(query.channel, root_ts) or tombstone(query.channel, root_ts)
        return {"messages": [self._listed(message, query) for message in (root, *page)], **paging}

    def _require_access(self, channel_id: str) -> None:
        require_scope(f"{self.workspace.seen_by_bot(channel_id).family}:history", self.app.scopes)
        self.workspace.joined_by_bot(channel_id)

    def _listed(self, message: SlackMessage, query: History) -> Json:
        listed = self.workspace.describe(message)
        if message.metadata and not query.include_all_metadata:
            listed["metadata"] = {"event_type": message.metadata["event_type"]}
        return listed


def _page(
    messages: list[SlackMessage], query: History, *, newest_first: bool
) -> tuple[list[SlackMessage], Json]:
    if query.cursor:
        if not query.cursor.startswith(CURSOR_PREFIX):
            raise Refusal("invalid_cursor")
        start = query.cursor.removeprefix(CURSOR_PREFIX)
        messages = [m for m in messages if (m.ts <= start if newest_first else m.ts >= start)]
    ordered = messages[::-1] if newest_first else messages
    size = min(query.limit or DEFAULT_PAGE, MAX_PAGE)
    if len(ordered) <= size:
        return ordered, {"has_more": False}
    cursor = CURSOR_PREFIX + ordered[size].ts
    return ordered[:size], {"has_more": True, "response_metadata": {"next_cursor": cursor}}
