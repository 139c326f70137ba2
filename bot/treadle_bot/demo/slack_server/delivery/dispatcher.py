"""Takes envelopes to the app: commands and clicks once, events until they are acknowledged."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from treadle_bot.demo.slack_server.protocol import Json
from treadle_bot.demo.slack_server.workspace import ChangeCounter

ACK_SECONDS = 3.0
RETRY_PAUSES = (0, 60, 300)


class NotAcknowledged(Exception):
    """The app was not there, or did not answer in time."""


@dataclass(frozen=True)
class Ack:
    seconds: float
    payload: Json | None


@dataclass(frozen=True)
class Envelope:
    type: Literal["slash_commands", "interactive", "events_api"]
    payload: Json
    retry: int = 0


class Transport(Protocol):
    async def send(self, envelope: Envelope) -> Json | None:
        """Return the payload of the ack, or raise `NotAcknowledged`."""


class Dispatcher:
    def __init__(self, transport: Transport, arrivals: ChangeCounter) -> None:
        self.transport = transport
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
                async with asyncio.timeout(pause):
                    await self._arrivals.after(arrivals)
            arrivals = self._arrivals.count
            if await self._attempt(replace(envelope, retry=retry)):
                return
