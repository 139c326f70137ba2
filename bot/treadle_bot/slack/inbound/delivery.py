"""Gives a post, with its files, to a loop as a message."""

import asyncio

from treadle_bot.commands.plan_replies import events_of, what_it_cannot_change
from treadle_bot.slack.web import Web
from treadle_bot.views.parts import sentence
from treadle_bot.views.status import why_message_waits
from treadle_core.engine.engine import Engine
from treadle_core.loop.events import Control, Say
from .attachments import attachments_of
from .message_context import said_in
from .replies import Replies
from .user_message import UserMessage


class Delivery:
    def __init__(self, engine: Engine, web: Web, replies: Replies) -> None:
        self._engine = engine
        self._web = web
        self._replies = replies

    async def deliver(self, post: UserMessage, loop_id: str, *first: Control) -> None:
        """Store the post as a message to this loop, in one step with the events before it."""
        if (say := await self.as_a_message(post, loop_id)) is None:
            return
        key = f"{post.source}>{loop_id}"
        loop = await asyncio.to_thread(lambda: self._engine.find(loop_id, is_whole=False))
        events = (*first, *events_of(say, loop))
        loop = await asyncio.to_thread(lambda: self._engine.control(loop_id, *events, key=key))
        unchanged = what_it_cannot_change(post.text, loop)
        if remark := f"{why_message_waits(loop) or ''} {unchanged}".strip():
            self._replies.tell(post, sentence(remark))

    async def as_a_message(self, post: UserMessage, loop_id: str) -> Say | None:
        attachments = await attachments_of(post, self._web, self._replies)
        files = await asyncio.to_thread(self._engine.files.attach, loop_id, attachments)
        if not ((text := said_in(post)) or files):
            return None
        return Say(by=post.user, text=text, sent_at=post.sent_at, source=post.source, files=files)
