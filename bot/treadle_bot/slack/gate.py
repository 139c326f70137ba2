"""Runs before every listener: says who is asking, and turns away all who are not operators."""

import logging
from collections.abc import Awaitable, Callable
from typing import Any

from slack_bolt import BoltResponse
from slack_bolt.request.async_request import AsyncBoltRequest

from treadle_bot.slack.replies import Replies
from treadle_bot.views.parts import sentence
from treadle_core.origin import Origin, act_for

log = logging.getLogger(__name__)

REFUSAL = (
    "Only Treadle's operators can do that, so nothing was done. "
    "To become one, have `{}` added to `operators` in its config.toml."
)


class Gate:
    def __init__(self, team: str, is_operator: Callable[[str], bool], replies: Replies) -> None:
        self._team = team
        self._is_operator = is_operator
        self._replies = replies

    async def admit(
        self, request: AsyncBoltRequest, next_: Callable[[], Awaitable[None]]
    ) -> BoltResponse | None:
        origin = self._origin(request.body)
        if origin is None:
            return BoltResponse(status=200)
        # Never reset: Bolt starts the listener after this returns, in the same context.
        act_for(origin)
        if self._is_operator(origin.user):
            await next_()
            return None
        log.info("Refused someone who is not an operator")
        self._replies.soon(request.body, sentence(REFUSAL.format(origin.user)))
        return BoltResponse(status=200)

    def _origin(self, body: dict[str, Any]) -> Origin | None:
        """None for what no person did."""
        if event := body.get("event"):
            if event.get("bot_id") or not event.get("user"):
                return None
            return Origin(
                user=event["user"],
                team=self._team,
                channel=event["channel"],
                thread=event.get("thread_ts") or event["ts"],
                message=event["ts"],
            )
        if "command" in body:
            return Origin(user=body["user_id"], team=self._team, channel=body["channel_id"])
        return Origin(
            user=body["user"]["id"],
            team=self._team,
            channel=body.get("channel", {}).get("id"),
            thread=body.get("container", {}).get("thread_ts"),
        )
