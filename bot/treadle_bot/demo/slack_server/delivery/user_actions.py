"""Writing, editing and deleting messages, from a test or from the page."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from treadle_bot.demo.slack_server.content.markup import BROADCASTS, encode
from treadle_bot.demo.slack_server.delivery.events import Events
from treadle_bot.demo.slack_server.file import File, new_file_id
from treadle_bot.demo.slack_server.identity import BOT_USER, OTHER_BOT, USER_NAMES
from treadle_bot.demo.slack_server.message import LegacyAttachment, SlackMessage, tombstone
from treadle_bot.demo.slack_server.protocol import Refusal
from treadle_bot.demo.slack_server.workspace import SlackWorkspace


@dataclass(frozen=True)
class UserActions:
    workspace: SlackWorkspace
    events: Events

    async def say(
        self,
        text: str,
        user: str,
        channel: str,
        thread_ts: str | None,
        *,
        files: Mapping[str, bytes],
        attachments: Sequence[LegacyAttachment] = (),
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
        current = self.workspace.find(message.channel, message.ts)
        if current is None or current.is_tombstone:
            raise Refusal("message_not_found")
        if self.workspace.channels[current.channel].archived:
            raise Refusal("is_archived")
        return current
