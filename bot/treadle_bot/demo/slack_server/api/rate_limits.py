"""Slack's rate limits, at the least that it promises."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable

from treadle_bot.demo.slack_server.protocol import TooManyRequests

WINDOW_SECONDS = 60
POST_BURST = 3


class RateLimits:
    def __init__(self, *, enforced: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._enforced = enforced
        self._clock = clock
        self._calls: defaultdict[str, deque[float]] = defaultdict(deque)
        self._rested_at: dict[str, float] = {}

    def admit_call(self, method: str, per_minute: int | None) -> None:
        if not self._enforced or per_minute is None:
            return
        now, calls = self._clock(), self._calls[method]
        while calls and calls[0] <= now - WINDOW_SECONDS:
            calls.popleft()
        if len(calls) >= per_minute:
            raise TooManyRequests(math.ceil(calls[0] + WINDOW_SECONDS - now))
        calls.append(now)

    def admit_post(self, channel: str) -> None:
        """Each post costs its channel a second, and a channel may run a short burst ahead."""
        if not self._enforced:
            return
        now = self._clock()
        rested_at = max(now, self._rested_at.get(channel, now))
        if rested_at - now > POST_BURST - 1:
            raise TooManyRequests(1)
        self._rested_at[channel] = rested_at + 1
