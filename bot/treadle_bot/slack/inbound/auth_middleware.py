"""Runs before every listener: says who is asking, and turns away all who are not operators."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from slack_bolt import BoltResponse
from slack_bolt.request.async_request import AsyncBoltRequest

from treadle_bot.slack.web import Json, TryLater, Web
from treadle_bot.views.parts import sentence
from treadle_core.engine.engine import Engine
from treadle_core.origin import Origin, act_for
from .operators import Operators
from .replies import Asker, Replies
from .threads import Threads
from .user_message import Bot, UserMessage

log = logging.getLogger(__name__)

REFUSAL = (
    "Only Treadle's operators can do that, so nothing was done. "
    "To become one, have `{}` added to `operators` in its config.toml."
)
UNSURE = "Slack will not say now who is in the operators' group. Try again in a minute."
# Anyone may cause these, and their listeners judge by who it was.
_OPEN_TO_ALL = ("app_home_opened", "message_changed", "message_deleted")


class OperatorMiddleware:
    def __init__(
        self,
        engine: Engine,
        web: Web,
        bot: Bot,
        operators: Operators,
        threads: Threads,
        replies: Replies,
    ) -> None:
        self._engine = engine
        self._web = web
        self._bot = bot
        self._operators = operators
        self._threads = threads
        self._replies = replies

    async def admit(
        self, request: AsyncBoltRequest, next_: Callable[[], Awaitable[None]]
    ) -> BoltResponse | None:
        if not await self._may_pass(request.body):
            return BoltResponse(status=200)
        await next_()
        return None

    async def _may_pass(self, body: Json) -> bool:
        event = body.get("event")
        self._learn_from(body)
        if event is None:
            return await self._is_operator(self._origin(body), Asker.of(body))
        if event["type"] in _OPEN_TO_ALL or event.get("subtype") in _OPEN_TO_ALL:
            return True
        post = UserMessage.of(self._bot, event.get("channel", ""), event)
        if post is None:
            return False
        if not await self._threads.is_for_treadle(post):
            self._replies.in_the_background(self._threads.hint_if_overlooked(post))
            return False
        return await self._is_operator(post.origin, Asker(thread=post.thread), post.source)

    async def _is_operator(self, origin: Origin, asker: Asker, source: str | None = None) -> bool:
        # Never reset: Bolt starts the listener after this returns, in the same context.
        act_for(origin)
        try:
            if await self._operators.include(origin.user):
                return True
        except TryLater:
            self._replies.soon(asker, sentence(UNSURE))
            self._threads.suspect_a_gap()
            return False
        if source is None or await asyncio.to_thread(self._engine.note_heard, source):
            log.info("Refused someone who is not an operator")
            self._replies.soon(asker, sentence(REFUSAL.format(origin.user)))
        return False

    def _learn_from(self, body: Json) -> None:
        user, channel = body.get("user") or {}, body.get("event", {}).get("channel")
        if name := body.get("user_name") or user.get("username"):
            self._web.names[body.get("user_id") or user["id"]] = name
        if isinstance(channel, str) and "is_ext_shared_channel" in body:
            self._web.is_shared[channel] = body["is_ext_shared_channel"]

    def _origin(self, body: Json) -> Origin:
        if "command" in body:
            return Origin(user=body["user_id"], team=self._bot.team, channel=body["channel_id"])
        return Origin(
            user=body["user"]["id"],
            team=self._bot.team,
            channel=(body.get("channel") or {}).get("id"),
            thread=Asker.of(body).thread,
        )
