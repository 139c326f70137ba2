"""The failures and delays that a test asks of the local Slack, and its log of calls."""

import asyncio
import time
from collections import Counter, defaultdict, deque
from contextlib import suppress
from typing import NamedTuple

from aiohttp import web

from treadle_bot.demo.slack_server.api.router import ApiRouter
from treadle_bot.demo.slack_server.protocol import Refusal, TooManyRequests
from treadle_bot.demo.slack_server.workspace import ChangeCounter

LOGGED_CALLS = 5000


class Faults:
    def __init__(self):
        self.down = False
        # While true, events are lost for good, as after long downtime.
        self.drops_events = False
        self._refusals = defaultdict(deque)
        self._lost_replies = Counter()
        self._delays = {}
        self._delay_changes = ChangeCounter()

    def fail(self, method, error="internal_error", times=1, *, retry_after=1):
        for _ in range(times):
            refusal = TooManyRequests(retry_after) if error == "ratelimited" else Refusal(error)
            self._refusals[method].append(refusal)

    def lose_reply(self, method, times=1):
        """Carry the next successful calls out, then drop their connections."""
        self._lost_replies[method] += times

    def delay(self, method, seconds):
        """Carry calls out at once and hold their replies. 0 also releases those being held."""
        self._delays[method] = seconds
        self._delay_changes.announce()

    def raise_planned(self, method):
        if self.down:
            raise Refusal("service_unavailable")
        if refusals := self._refusals.get(method):
            raise refusals.popleft()

    def takes_reply(self, method):
        if self._lost_replies[method] <= 0:
            return False
        self._lost_replies[method] -= 1
        return True

    async def hold_reply(self, method):
        """Wait out the method's delay, or until it is set to 0."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._delays.get(method) or None):
                while self._delays.get(method):
                    await self._delay_changes.after(self._delay_changes.count)


class ApiCall(NamedTuple):
    method: str
    arguments: dict
    error: str | None
    # By `time.monotonic`.
    at: float


class FaultyRouter(ApiRouter):
    def __init__(self, faults, *parts):
        super().__init__(*parts)
        self.calls = deque(maxlen=LOGGED_CALLS)
        self._faults = faults

    async def serve(self, request):
        name, response = request.match_info["method"], await super().serve(request)
        if self._faults.down:
            return web.json_response(text=response.text, status=503)
        is_lost = response.text.startswith('{"ok": true') and self._faults.takes_reply(name)
        await self._faults.hold_reply(name)
        if is_lost and request.transport:
            request.transport.abort()
        return response

    def answer(self, name, token, arguments):
        error = None
        try:
            self._faults.raise_planned(name)
            return super().answer(name, token, arguments)
        except Refusal as refusal:
            error = refusal.error
            raise
        finally:
            self.calls.append(ApiCall(name, arguments, error, time.monotonic()))
