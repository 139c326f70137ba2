"""A `trigger_id` lets the app open one modal, just after a person has acted."""

import time
from dataclasses import dataclass, field

from treadle_bot.demo.slack_server.identity import new_secret
from treadle_bot.demo.slack_server.protocol import Refusal

LIFETIME_SECONDS = 3.0
REMEMBERED = 1000


@dataclass
class Trigger:
    user: str
    used: bool = False
    issued: float = field(default_factory=time.monotonic)


class Triggers:
    def __init__(self) -> None:
        self._issued: dict[str, Trigger] = {}

    def issue(self, user: str) -> str:
        if len(self._issued) >= REMEMBERED:
            del self._issued[next(iter(self._issued))]
        trigger_id = new_secret()
        self._issued[trigger_id] = Trigger(user)
        return trigger_id

    def redeem(self, trigger_id: str) -> str:
        """Use it up, and return the person who acted."""
        trigger = self._issued.get(trigger_id)
        if trigger is None:
            raise Refusal("invalid_trigger_id")
        if trigger.used:
            raise Refusal("exchanged_trigger_id")
        if time.monotonic() - trigger.issued >= LIFETIME_SECONDS:
            raise Refusal("expired_trigger_id")
        trigger.used = True
        return trigger.user
