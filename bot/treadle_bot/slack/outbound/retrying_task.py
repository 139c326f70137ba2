"""A background task that runs when it is woken, and tries again after an error."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from treadle_bot.slack.web import SlackRateLimited, SlackRejected, TryLater
from treadle_core.errors import StoreUnavailable

log = logging.getLogger(__name__)

_LONGEST_PAUSE_S = 30


class RetryingTask:
    """Runs when poked, runs again if it was poked meanwhile, and keeps at it while Slack fails."""

    def __init__(self, work: Callable[[], Awaitable[None]], speed: float) -> None:
        self._work = work
        self._speed = speed
        self._poked = asyncio.Event()
        self.idle = asyncio.Event()
        self.idle.set()

    def poke(self) -> None:
        self.idle.clear()
        self._poked.set()

    async def run(self) -> None:
        while True:
            await self._poked.wait()
            self._poked.clear()
            pause = 1.0
            while not await self._attempt():
                await asyncio.sleep(pause / self._speed)
                pause = min(2 * pause, _LONGEST_PAUSE_S)
            if not self._poked.is_set():
                self.idle.set()

    async def _attempt(self) -> bool:
        try:
            await self._work()
        except SlackRateLimited:
            self.poke()
        except SlackRejected as refusal:
            log.error("Slack will not take this: %s", refusal)
        except Exception as failure:
            is_expected = isinstance(failure, TryLater | StoreUnavailable)
            log.warning("Will try again: %s", failure, exc_info=not is_expected)
            return False
        return True
