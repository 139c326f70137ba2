"""One loop's card, reactions and posts, each tended on its own so that none holds up another."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from treadle_bot.slack.outbound.card_keeper import CardKeeper
from treadle_bot.slack.outbound.chore import Chore
from treadle_bot.slack.outbound.ledger import Ledger
from treadle_bot.slack.outbound.marks import Marks
from treadle_bot.slack.outbound.poster import Poster
from treadle_bot.slack.outbound.receipts import Receipts
from treadle_bot.slack.web import Web
from treadle_core.logs import current_loop
from treadle_core.origin import act_for
from treadle_core.store.database import StoreUnavailable
from treadle_core.store.outbox import Behind

_CARD_HEAD_START_S = 1.5


class Conversation:
    def __init__(self, web: Web, ledger: Ledger, stand_in: Callable[[], str | None]) -> None:
        self._ledger = ledger
        cards = CardKeeper(web, ledger, stand_in)
        self._poster = Poster(web, ledger, cards)
        self.card = Chore(cards.redraw, web.pacer.speed)
        self._marks = Chore(Marks(web, ledger, cards).update, web.pacer.speed)
        self._posts = Chore(self._post, web.pacer.speed)
        self._receipts = Chore(Receipts(web, ledger).update, web.pacer.speed)
        self._chores = (self.card, self._marks, self._posts, self._receipts)
        self._changed = asyncio.Event()
        for chore in self._chores:
            chore.poke()

    def hear(self, news: Behind) -> None:
        before, self._ledger.latest = self._ledger.latest, news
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
        current_loop.set(self._ledger.loop_id)
        act_for(self._ledger.origin)
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(chore.run()) for chore in self._chores]
            while not await self._has_caught_up():
                await self._changed.wait()
            on_end()
            for task in running:
                task.cancel()

    async def _has_caught_up(self) -> bool:
        self._changed.clear()
        latest = self._ledger.latest
        if not self._ledger.is_urgent():
            return False
        while busy := [chore for chore in self._chores if not chore.idle.is_set()]:
            await busy[0].idle.wait()
        with suppress(StoreUnavailable):
            await self._ledger.caught_up(latest.revision)
        return not self._changed.is_set()

    async def _post(self) -> None:
        # The card goes first if it can: that is how a deleted one is found before replying to it.
        with suppress(TimeoutError):
            async with asyncio.timeout(_CARD_HEAD_START_S):
                await self.card.idle.wait()
        await self._poster.send_all()
