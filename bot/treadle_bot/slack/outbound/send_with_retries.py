"""Sends one loop's card, reactions and posts, each in a task so that none holds up another."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from treadle_bot.slack.web import SlackRateLimited, SlackRejected, TryLater, Web
from treadle_core.errors import StoreUnavailable
from treadle_core.logs import current_loop
from treadle_core.origin import act_for
from treadle_core.store.outbox import PendingUpdate
from .card_keeper import CardKeeper
from .loop_outbox import LoopOutbox
from .poster import Poster
from .reactions import Reactions

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 30
_CARD_HEAD_START_S = 1.5


class RetryingTask:
    """Runs when woken, runs again if it was woken meanwhile, and keeps at it while Slack fails."""

    def __init__(self, work: Callable[[], Awaitable[None]], speed: float) -> None:
        self._work = work
        self._speed = speed
        self._woken = asyncio.Event()
        self.idle = asyncio.Event()
        self.idle.set()

    def wake(self) -> None:
        self.idle.clear()
        self._woken.set()

    async def run(self) -> None:
        while True:
            await self._woken.wait()
            self._woken.clear()
            pause = 1.0
            while not await self._attempt():
                await asyncio.sleep(pause / self._speed)
                pause = min(2 * pause, _LONGEST_PAUSE_S)
            if not self._woken.is_set():
                self.idle.set()

    async def _attempt(self) -> bool:
        try:
            await self._work()
        except SlackRateLimited:
            self.wake()
        except SlackRejected as refusal:
            log.error("Slack will not take this: %s", refusal)
        except Exception as failure:
            is_expected = isinstance(failure, TryLater | StoreUnavailable)
            log.warning("Will try again: %s", failure, exc_info=not is_expected)
            return False
        return True


class Conversation:
    def __init__(
        self, web: Web, outbox: LoopOutbox, fallback_user: Callable[[], str | None]
    ) -> None:
        self._outbox = outbox
        cards = CardKeeper(web, outbox, fallback_user)
        reactions = Reactions(web, outbox, cards)
        self._poster = Poster(web, outbox, cards)
        self.card = RetryingTask(cards.redraw, web.limiter.speed)
        self._status = RetryingTask(reactions.show_status, web.limiter.speed)
        self._posts = RetryingTask(self._post, web.limiter.speed)
        self._receipts = RetryingTask(reactions.show_receipts, web.limiter.speed)
        self._tasks = (self.card, self._status, self._posts, self._receipts)
        self._changed = asyncio.Event()
        for task in self._tasks:
            task.wake()

    def update(self, pending: PendingUpdate) -> None:
        before, self._outbox.latest = self._outbox.latest, pending
        self._changed.set()
        self.card.wake()
        if pending.mail != before.mail:
            self._receipts.wake()
        if pending.has_posts:
            self._posts.wake()
        if pending.job is None or (pending.state, pending.job) != (before.state, before.job):
            self._status.wake()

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
