"""chat.postMessage, chat.update and chat.postEphemeral."""

from dataclasses import dataclass

from treadle_bot.demo.slack_server.api.method import TIER_3, TIER_4, Content, Method
from treadle_bot.demo.slack_server.api.rate_limits import RateLimits
from treadle_bot.demo.slack_server.identity import BOT_USER, AppGrant
from treadle_bot.demo.slack_server.protocol import Json, Refusal
from treadle_bot.demo.slack_server.workspace import Channel, SlackWorkspace, channel_id

MAX_UPDATE_BYTES = 4000


class PostMessage(Content):
    channel: str
    thread_ts: str | None = None
    reply_broadcast: bool = False


class Whisper(PostMessage):
    user: str


class Update(Content):
    channel: str
    ts: str


@dataclass(frozen=True)
class Chat:
    workspace: SlackWorkspace
    app: AppGrant
    limits: RateLimits

    def methods(self) -> list[Method]:
        return [
            Method("chat.postMessage", self._post, "chat:write"),
            Method("chat.update", self._update, "chat:write", TIER_3),
            Method("chat.postEphemeral", self._whisper, "chat:write", TIER_4),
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

    def _whisper(self, arguments: Json) -> Json:
        whisper = Whisper.read(arguments)
        channel = self._destination(whisper.channel)
        if not channel.is_open_to(whisper.user):
            raise Refusal("user_not_in_channel")
        draft = self.workspace.draft(channel.id, BOT_USER, whisper.thread_ts)
        self.workspace.post(draft.changed(**whisper.message_fields(), only_for=whisper.user))
        return {"message_ts": draft.ts}

    def _update(self, arguments: Json) -> Json:
        update = Update.read(arguments)
        if self.workspace.seen_by_bot(update.channel).archived:
            raise Refusal("is_inactive")
        old = self.workspace.find(update.channel, update.ts)
        if old is None or old.is_tombstone:
            raise Refusal("message_not_found")
        if old.user != BOT_USER:
            raise Refusal("cant_update_message")
        if len(update.text.encode()) > MAX_UPDATE_BYTES:
            raise Refusal("msg_too_long")
        # This method has no unfurl flags, so nothing says that a link it brings is left alone.
        new = self.workspace.put(old.changed(**update.message_fields() | {"may_unfurl": True}))
        described = self.workspace.describe(new)
        return {"channel": new.channel, "ts": new.ts, "text": new.text, "message": described}

    def _destination(self, given: str) -> Channel:
        if given.startswith(("U", "W")):
            return self.workspace.dm(given)
        known = channel_id(given[1:]) if given.startswith("#") else given
        channel = self.workspace.seen_by_bot(known)
        if "chat:write.public" in self.app.scopes and not channel.archived:
            return channel
        return self.workspace.writable_by_bot(known)
