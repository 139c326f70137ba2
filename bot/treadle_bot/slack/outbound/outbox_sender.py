"""The one sender: it brings every loop's conversation up to date with the store.

A loop never waits for it, and whatever it has not sent when it dies is still owed.
"""

import asyncio
from contextlib import suppress

from treadle_bot.slack.web import Web
from treadle_core.engine.engine import Engine
from treadle_core.errors import StoreUnavailable
from treadle_core.store.outbox import PendingUpdate
from .loop_outbox import LoopOutbox
from .notice_sender import NoticeSender
from .send_with_retries import Conversation

_CLOCK_TICK_S = 20


class OutboxSender:
    def __init__(self, engine: Engine, web: Web, team: str, operators: tuple[str, ...]) -> None:
        self._operators = operators
        self._engine = engine
        self._web = web
        self._team = team
        self._conversations: dict[str, Conversation] = {}
        self._revision = 0

    async def run(self) -> None:
        with self._engine.store.changes() as changes:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._redraw_periodically())
                tasks.create_task(NoticeSender(self._engine, self._web, self._first_operator).run())
                while True:
                    with suppress(StoreUnavailable):
                        await self._take_updates(tasks)
                    await changes.wait(_CLOCK_TICK_S)

    async def _take_updates(self, tasks: asyncio.TaskGroup) -> None:
        outbox = self._engine.store.outbox
        for pending in await asyncio.to_thread(outbox.behind, self._revision):
            if conversation := self._conversations.get(pending.loop_id):
                conversation.update(pending)
            else:
                await self._open(pending, tasks)
            self._revision = pending.revision
        self._web.limiter.reconsider()

    async def _open(self, pending: PendingUpdate, tasks: asyncio.TaskGroup) -> None:
        loop = await asyncio.to_thread(self._engine.find, pending.loop_id)
        card = await asyncio.to_thread(self._engine.store.outbox.card, loop.id)
        if card and loop.origin.team in (None, self._team):
            outbox = LoopOutbox(self._engine, loop, card, pending)
            conversation = Conversation(self._web, outbox, self._first_operator)
            self._conversations[loop.id] = conversation
            tasks.create_task(conversation.run(lambda: self._conversations.pop(loop.id)))

    async def _redraw_periodically(self) -> None:
        while True:
            await asyncio.sleep(_CLOCK_TICK_S)
            for conversation in self._conversations.values():
                conversation.card.wake()

    def _first_operator(self) -> str | None:
        listed = (*self._operators, *self._engine.settings.last_good().config.operators)
        return next((name for name in listed if not name.startswith("S")), None)
