"""Takes envelopes to the app: commands and clicks once, events until they are acknowledged."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from treadle_bot.demo.slack_server.changes import ChangeCounter
from treadle_bot.demo.slack_server.delivery.transport import (
    ACK_SECONDS,
    Ack,
    Envelope,
    NotAcknowledged,
    Transport,
)

RETRY_PAUSES = (0, 60, 300)


class Dispatcher:
    def __init__(self, transport: Transport, arrivals: ChangeCounter) -> None:
        self.transport = transport
        self.drops_events = False
        self._arrivals = arrivals
        self._retries: set[asyncio.Task[None]] = set()

    async def deliver(self, envelope: Envelope) -> Ack:
        began = time.monotonic()
        try:
            async with asyncio.timeout(ACK_SECONDS):
                payload = await self.transport.send(envelope)
        except TimeoutError:
            raise NotAcknowledged(f"The app did not answer within {ACK_SECONDS:g} s.") from None
        return Ack(time.monotonic() - began, payload)

    async def deliver_event(self, envelope: Envelope) -> None:
        """Return after the first attempt. Retries go on in the background."""
        if not await self._attempt(envelope):
            task = asyncio.create_task(self._retry(envelope))
            self._retries.add(task)
            task.add_done_callback(self._retries.discard)

    async def close(self) -> None:
        for task in self._retries:
            task.cancel()
        await asyncio.gather(*self._retries, return_exceptions=True)

    async def _attempt(self, envelope: Envelope) -> bool:
        """Whether Slack is done with the event."""
        if self.drops_events:
            return True
        try:
            await self.deliver(envelope)
        except NotAcknowledged:
            return False
        return True

    async def _retry(self, envelope: Envelope) -> None:
        """Slack's three retries, except that a new connection cuts a pause short."""
        arrivals = self._arrivals.count
        for retry, pause in enumerate(RETRY_PAUSES, start=1):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrivals.after(arrivals), pause)
            arrivals = self._arrivals.count
            if await self._attempt(replace(envelope, retry=retry)):
                return
