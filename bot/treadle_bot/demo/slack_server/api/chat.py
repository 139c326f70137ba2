"""The chat and reactions methods: posting a message, updating it and reacting to it."""

import re
from dataclasses import dataclass

from treadle_bot.demo.slack_server.content.markup import EMOJI_NAME
from treadle_bot.demo.slack_server.message import SlackMessage
from treadle_bot.demo.slack_server.protocol import BOT_USER, AppGrant, Json, Refusal
from treadle_bot.demo.slack_server.workspace import Channel, SlackWorkspace, channel_id
from .method import TIER_2, TIER_3, TIER_4, Arguments, Content, Method
from .router import RateLimits

MAX_UPDATE_BYTES = 4000


class PostMessage(Content):
    channel: str
    thread_ts: str | None = None
    reply_broadcast: bool = False


class PostEphemeral(PostMessage):
    user: str


class Update(Content):
    channel: str
    ts: str


class Reaction(Arguments):
    channel: str
    timestamp: str
    name: str


@dataclass(frozen=True)
class Chat:
    workspace: SlackWorkspace
    app: AppGrant
    limits: RateLimits

    def methods(self) -> list[Method]:
        return [
            Method("chat.postMessage", self._post, "chat:write"),
            Method("chat.update", self._update, "chat:write", TIER_3),
            Method("chat.delete", self._delete, "chat:write", TIER_3),
            Method("blocks.validate", self._validate, None, TIER_4),
            Method("chat.postEphemeral", self._post_ephemeral, "chat:write", TIER_4),
            Method("reactions.add", self._add_reaction, "reactions:write", TIER_3),
            Method("reactions.remove", self._remove_reaction, "reactions:write", TIER_2),
        ]

    def _post(self, arguments: Json) -> Json:
        post = PostMessage.read(arguments)
        channel, fields = self._destination(post.channel), post.message_fields()
        self.limits.admit_post(channel.id)
        draft = self.workspace.draft(channel.id, BOT_USER, post.thread_ts)
        broadcast = post.reply_broadcast and draft.thread_ts is not None
        message = self.workspace.put(draft.changed(**fields, broadcast=broadcast))
        return {
            "channel": channel.id,
            "ts": message.ts,
            "message": self.workspace.describe(message),
        }

    def _post_ephemeral(self, arguments: Json) -> Json:
        post = PostEphemeral.read(arguments)
        channel = self._destination(post.channel)
        if not channel.is_open_to(post.user):
            raise Refusal("user_not_in_channel")
        draft = self.workspace.draft(channel.id, BOT_USER, post.thread_ts)
        self.workspace.post(draft.changed(**post.message_fields(), only_for=post.user))
        return {"message_ts": draft.ts}

    def _update(self, arguments: Json) -> Json:
        update = Update.read(arguments)
        if self.workspace.seen_by_bot(update.channel).archived:
            raise Refusal("is_inactive")
        old = self.workspace.existing(update.channel, update.ts)
        if old.user != BOT_USER:
            raise Refusal("cant_update_message")
        if len(update.text.encode()) > MAX_UPDATE_BYTES:
            raise Refusal("msg_too_long")
        # This method has no unfurl flags, so nothing says that a link it brings is left alone.
        new = self.workspace.put(old.changed(**update.message_fields() | {"may_unfurl": True}))
        described = self.workspace.describe(new)
        return {"channel": new.channel, "ts": new.ts, "text": new.text, "message": described}

    def _delete(self, arguments: Json) -> Json:
        asked = Update.read(arguments)
        message = self.workspace.existing(asked.channel, asked.ts)
        if message.user != BOT_USER:
            raise Refusal("cant_delete_message")
        self.workspace.delete(message)
        return {"channel": message.channel, "ts": message.ts}

    def _validate(self, arguments: Json) -> Json:
        Content.read(arguments).message_fields()
        return {}

    def _add_reaction(self, arguments: Json) -> Json:
        message, name = self._read_reaction(arguments)
        if name in message.reactions:
            raise Refusal("already_reacted")
        self.workspace.put(message.changed(reactions=[*message.reactions, name]))
        return {}

    def _remove_reaction(self, arguments: Json) -> Json:
        message, name = self._read_reaction(arguments)
        if name not in message.reactions:
            raise Refusal("no_reaction")
        self.workspace.put(message.changed(reactions=[n for n in message.reactions if n != name]))
        return {}

    def _read_reaction(self, arguments: Json) -> tuple[SlackMessage, str]:
        reaction = Reaction.read(arguments)
        self.workspace.writable_by_bot(reaction.channel)
        if not re.fullmatch(EMOJI_NAME, reaction.name):
            raise Refusal("invalid_name")
        message = self.workspace.find(reaction.channel, reaction.timestamp)
        if message is None:
            raise Refusal("message_not_found")
        return message, reaction.name

    def _destination(self, given: str) -> Channel:
        if given.startswith(("U", "W")):
            return self.workspace.dm(given)
        known = channel_id(given[1:]) if given.startswith("#") else given
        channel = self.workspace.seen_by_bot(known)
        if "chat:write.public" in self.app.scopes and not channel.archived:
            return channel
        return self.workspace.writable_by_bot(known)
