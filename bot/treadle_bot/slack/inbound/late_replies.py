"""Replies to a loop that has ended. They go along when anyone resumes it from Slack."""

import asyncio

from treadle_bot.slack.web import Web
from treadle_core.engine.engine import Engine
from treadle_core.loop.model import Loop
from .user_message import Bot, UserMessage


class LateReplies:
    """Slack keeps their text, so that an edit or a deletion counts."""

    def __init__(self, engine: Engine, web: Web, bot: Bot) -> None:
        self._engine = engine
        self._web = web
        self._bot = bot

    async def note(self, post: UserMessage, loop: Loop) -> bool:
        """Whether it is the first since this ending."""
        is_the_first = await asyncio.to_thread(self._engine.note_heard, _key(loop))
        await asyncio.to_thread(self._engine.note_heard, _key(loop, post.source))
        return is_the_first

    async def has(self, post: UserMessage, loop: Loop) -> bool:
        """Not one that was put to the assistant instead."""
        is_noted = loop.has_ended and await self._has_heard(_key(loop, post.source))
        return is_noted and not await self._has_heard(post.key_of_its_question)

    async def to(self, loop: Loop) -> list[UserMessage]:
        """Oldest first."""
        card = await asyncio.to_thread(self._engine.store.outbox.card, loop.id)
        if not (card and loop.has_ended and await self._has_heard(_key(loop))):
            return []
        history = self._web.messages(card.channel, card.root, loop.created_at.timestamp())
        posts = [UserMessage.of(self._bot, card.channel, message) async for message in history]
        return [one for one in posts if one and not one.is_an_aside and await self.has(one, loop)]

    async def _has_heard(self, key: str) -> bool:
        return await asyncio.to_thread(self._engine.has_heard, key)


def _key(loop: Loop, source: str = "") -> str:
    return f"late:{loop.id}:{loop.turn}:{source}"
