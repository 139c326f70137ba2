"""Trouble on demand."""

import asyncio
from collections import Counter, defaultdict, deque
from contextlib import suppress

from treadle_bot.demo.slack_server.changes import ChangeCounter
from treadle_bot.demo.slack_server.protocol import Refusal, TooManyRequests


class Faults:
    def __init__(self) -> None:
        self.down = False
        self._refusals: defaultdict[str, deque[Refusal]] = defaultdict(deque)
        self._lost_replies: Counter[str] = Counter()
        self._delays: dict[str, float] = {}
        self._delay_changes = ChangeCounter()

    def fail(self, method: str, error: str, times: int, retry_after: int) -> None:
        for _ in range(times):
            refusal = TooManyRequests(retry_after) if error == "ratelimited" else Refusal(error)
            self._refusals[method].append(refusal)

    def lose_reply(self, method: str, times: int) -> None:
        self._lost_replies[method] += times

    def delay(self, method: str, seconds: float) -> None:
        self._delays[method] = seconds
        self._delay_changes.announce()

    def raise_planned(self, method: str) -> None:
        if refusals := self._refusals.get(method):
            raise refusals.popleft()

    def takes_reply(self, method: str) -> bool:
        if self._lost_replies[method] <= 0:
            return False
        self._lost_replies[method] -= 1
        return True

    async def hold_reply(self, method: str) -> None:
        """Wait out the method's delay, or until it is set to 0."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._delays.get(method) or None):
                while self._delays.get(method):
                    await self._delay_changes.after(self._delay_changes.count)
