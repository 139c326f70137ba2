"""Starts a loop or a question from a post, with the thread and the files above it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from treadle_bot.commands.call import CommandCall
from treadle_bot.slack.rate_limiter import AWAITED
from treadle_bot.slack.web import SlackRejected, TryLater, Web
from treadle_bot.views.hooks import HOURGLASS
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.features.assistant.state import hears_every_reply
from treadle_core.origin import act_for, current_origin
from .attachments import attachments_of
from .message_context import files_above, forwarded_in, quote_all, read_thread
from .replies import Asker, Replies
from .user_message import UserMessage

_REACT_WITHIN_S = 2


class Starting:
    def __init__(self, engine: Engine, web: Web, replies: Replies) -> None:
        self._engine = engine
        self._web = web
        self._replies = replies

    async def start(self, post: UserMessage, call: CommandCall) -> None:
        async with self._acknowledging(post):
            in_thread = self._engine.store.outbox.in_thread
            cards = (
                await asyncio.to_thread(in_thread, post.channel, post.thread) if post.thread else []
            )
            if any(hears_every_reply(loop) for loop, _ in cards):
                act_for(current_origin().but(is_its_own_thread=True))
            where = (self._web, post.channel, post.thread or "")
            thread = await read_thread(*where, before=post.ts) if post.thread else []
            above = await asyncio.to_thread(files_above, post, thread, self._engine.has_heard)
            quoted = "\n\n".join(filter(None, [quote_all(thread), forwarded_in(post)]))
            with_those = replace(post, files=(*post.files, *above))
            files = await attachments_of(with_those, self._web, self._replies)
            call = replace(call, quoted=quoted, attachments=files)
            await self._replies.perform(Asker(thread=post.thread), call)

    @asynccontextmanager
    async def _acknowledging(self, post: UserMessage) -> AsyncIterator[None]:
        """A card may have to wait for its channel's turn, and a reaction need not."""

        async def change(method: str) -> None:
            with suppress(SlackRejected, TryLater):
                where = {"channel": post.channel, "timestamp": post.ts}
                await self._web.call(method, lambda: AWAITED, **where, name=HOURGLASS.name)

        with suppress(TimeoutError):
            await asyncio.wait_for(change("reactions.add"), _REACT_WITHIN_S)
        try:
            yield
        except Refused:
            self._replies.in_the_background(change("reactions.remove"))
            raise
