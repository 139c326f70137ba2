"""One loop's rows in the outbox, for the tasks that send its card, reactions and posts."""

import asyncio
from functools import partial
from pathlib import Path

from treadle_core.engine.engine import Engine
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Message
from treadle_core.masking import Masker
from treadle_core.store.outbox import Card, PendingUpdate, Post
from treadle_core.store.reader import ACTIVE


class LoopOutbox:
    def __init__(self, engine: Engine, loop: Loop, card: Card, latest: PendingUpdate) -> None:
        self.engine = engine
        self._outbox = engine.store.outbox
        self._writing = asyncio.Lock()
        self.loop_id = loop.id
        self.origin = loop.origin
        self.card = card
        self.latest = latest

    @property
    def mask(self) -> Masker:
        return self.engine.settings.last_good().mask

    def is_urgent(self) -> bool:
        """Endings and questions go before progress."""
        return self.latest.state not in ACTIVE

    async def loop(self) -> Loop:
        """With only its latest messages."""
        find = partial(self.engine.find, self.loop_id, is_whole=False)
        return await asyncio.to_thread(lambda: self.mask.model(find()))

    async def all_messages(self) -> tuple[Message, ...]:
        return (await asyncio.to_thread(self.engine.find, self.loop_id)).messages

    async def delivered(self, loop: Loop) -> tuple[Path, ...]:
        return await asyncio.to_thread(self.engine.files.delivered, loop)

    async def outputs(self, loop: Loop) -> tuple[Path, ...]:
        return await asyncio.to_thread(self.engine.files.outputs, loop)

    async def posts(self) -> dict[int, Post]:
        return await asyncio.to_thread(self._outbox.posts, self.loop_id)

    async def note(self, **changes: object) -> None:
        async with self._writing:
            if (card := self.card.but(**changes)) != self.card:
                await asyncio.to_thread(self._outbox.save_card, self.loop_id, card)
                self.card = card

    async def note_post(self, number: int, post: Post | None) -> None:
        await asyncio.to_thread(self._outbox.save_post, number, post)

    async def caught_up(self, revision: int) -> None:
        await asyncio.to_thread(self._outbox.caught_up, self.loop_id, revision)
