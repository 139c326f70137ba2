"""Shares Slack's rate limits among all loops, and lets the most urgent call go first."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

# A little under what Slack allows in a minute, burst included.
_PER_MINUTE_AND_BURST = {
    "chat.postMessage": (55, 2),
    "chat.update": (46, 3),
    "reactions.remove": (15, 3),
    "chat.postEphemeral": (85, 10),
    "files.getUploadURLExternal": (85, 10),
    "files.completeUploadExternal": (85, 10),
    "usergroups.users.list": (15, 4),
    "views.open": (85, 10),
    "views.publish": (85, 10),
}
_USUAL = (44, 5)
# Posts are limited in each channel, and also to some hundreds a minute in all.
_ALL_POSTS = (280, 10)

# 0 or False can wait, 1 or True is urgent, and AWAITED goes before both.
Urgency = Callable[[], int]
AWAITED = 2


@dataclass(eq=False)
class _Waiter:
    is_urgent: Urgency
    turn: asyncio.Event = field(default_factory=asyncio.Event)


class _Bucket:
    """A token bucket. Its last token is kept for urgent calls, and an awaited one may owe one."""

    def __init__(self, per_minute: float, burst: int) -> None:
        self._per_second = per_minute / 60
        self._burst = burst
        self._tokens = float(burst)
        self._promised = 0
        self._counted_at = time.monotonic()
        self._waiters: list[_Waiter] = []
        self._timer: asyncio.TimerHandle | None = None
        self.closed_until = 0.0

    @asynccontextmanager
    async def turn(self, is_urgent: Urgency) -> AsyncIterator[None]:
        waiter = _Waiter(is_urgent)
        self._waiters.append(waiter)
        try:
            self.serve()
            await waiter.turn.wait()
            yield
        finally:
            if waiter.turn.is_set():
                self._refill()
                self._promised -= 1
                self._tokens -= 1
                self.serve()
            else:
                self._waiters.remove(waiter)

    def serve(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._waiters:
            self._refill()
            chosen = max(self._waiters, key=lambda waiter: waiter.is_urgent())
            missing = AWAITED - chosen.is_urgent() + self._promised - self._tokens
            if (pause := max(missing / self._per_second, self.closed_until - self._counted_at)) > 0:
                self._timer = asyncio.get_running_loop().call_later(pause, self.serve)
                return
            self._promised += 1
            self._waiters.remove(chosen)
            chosen.turn.set()

    def _refill(self) -> None:
        now = time.monotonic()
        gained = (now - self._counted_at) * self._per_second
        self._tokens, self._counted_at = min(self._burst, self._tokens + gained), now


class RateLimiter:
    def __init__(self, speed: float = 1) -> None:
        self.speed = speed
        self._buckets: dict[tuple[str, str | None], _Bucket] = {}

    @asynccontextmanager
    async def turn(
        self, method: str, channel: str | None, is_urgent: Urgency
    ) -> AsyncIterator[None]:
        """Get the call ready inside the block, and send it right after.

        It is counted when the block ends, so calls that were slow to get ready do not bunch up.
        """
        bucket = self._bucket(method, None)
        if method == "chat.postMessage":
            # The channel's bucket comes last, or its posts would bunch up in the shared one.
            async with bucket.turn(is_urgent):
                bucket = self._bucket(method, channel)
        async with bucket.turn(is_urgent):
            yield

    def close(self, method: str, seconds: float) -> None:
        """Slack said to leave this method alone for so long."""
        self._bucket(method, None)
        for (name, _), bucket in self._buckets.items():
            if name == method:
                bucket.closed_until = time.monotonic() + seconds

    def reconsider(self) -> None:
        """Call when a waiter may have become urgent."""
        for bucket in self._buckets.values():
            bucket.serve()

    def _bucket(self, method: str, channel: str | None) -> _Bucket:
        if (method, channel) not in self._buckets:
            is_all_posts = method == "chat.postMessage" and channel is None
            rate, burst = _ALL_POSTS if is_all_posts else _PER_MINUTE_AND_BURST.get(method, _USUAL)
            self._buckets[method, channel] = _Bucket(rate * self.speed, burst)
        return self._buckets[method, channel]
