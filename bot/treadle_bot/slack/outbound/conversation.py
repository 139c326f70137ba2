"""One loop's card, reactions and posts, each tended on its own so that none holds up another."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from treadle_bot.slack.outbound.card_keeper import CardKeeper
from treadle_bot.slack.outbound.loop_outbox import LoopOutbox
from treadle_bot.slack.outbound.poster import Poster
from treadle_bot.slack.outbound.receipts import Receipts
from treadle_bot.slack.outbound.retrying_task import RetryingTask
from treadle_bot.slack.outbound.status_reaction import StatusReaction
from treadle_bot.slack.web import Web
from treadle_core.errors import StoreUnavailable
from treadle_core.logs import current_loop
from treadle_core.origin import act_for
from treadle_core.store.outbox import PendingUpdate

_CARD_HEAD_START_S = 1.5


class Conversation:
    def __init__(self, web: Web, outbox: LoopOutbox, stand_in: Callable[[], str | None]) -> None:
        self._outbox = outbox
        cards = CardKeeper(web, outbox, stand_in)
        self._poster = Poster(web, outbox, cards)
        self.card = RetryingTask(cards.redraw, web.limiter.speed)
        self._marks = RetryingTask(StatusReaction(web, outbox, cards).update, web.limiter.speed)
        self._posts = RetryingTask(self._post, web.limiter.speed)
        self._receipts = RetryingTask(Receipts(web, outbox).update, web.limiter.speed)
        self._tasks = (self.card, self._marks, self._posts, self._receipts)
        self._changed = asyncio.Event()
        for task in self._tasks:
            task.poke()

    def hear(self, news: PendingUpdate) -> None:
        before, self._outbox.latest = self._outbox.latest, news
        self._changed.set()
        self.card.poke()
        if news.mail != before.mail:
            self._receipts.poke()
        if news.has_posts:
            self._posts.poke()
        if news.job is None or (news.state, news.job) != (before.state, before.job):
            self._marks.poke()

    async def run(self, on_end: Callable[[], object]) -> None:
        """Until the loop is at rest and all is sent."""
        current_loop.set(self._outbox.loop_id)
        act_for(self._outbox.origin)
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(task.run()) for task in self._tasks]
            while not await self._has_caught_up():
                await self._changed.wait()
            on_end()
            for task in running:
                task.cancel()

    async def _has_caught_up(self) -> bool:
        self._changed.clear()
        latest = self._outbox.latest
        if not self._outbox.is_urgent():
            return False
        while busy := [task for task in self._tasks if not task.idle.is_set()]:
            await busy[0].idle.wait()
        with suppress(StoreUnavailable):
            await self._outbox.caught_up(latest.revision)
        return not self._changed.is_set()

    async def _post(self) -> None:
        # The card goes first if it can: that is how a deleted one is found before replying to it.
        with suppress(TimeoutError):
            async with asyncio.timeout(_CARD_HEAD_START_S):
                await self.card.idle.wait()
        await self._poster.send_all()
