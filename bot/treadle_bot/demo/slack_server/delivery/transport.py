"""What the two ways to reach the app have in common."""

from dataclasses import dataclass
from typing import Literal, Protocol

from treadle_bot.demo.slack_server.protocol import Json

ACK_SECONDS = 3.0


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
