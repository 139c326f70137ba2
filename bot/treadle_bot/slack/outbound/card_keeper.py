"""Keeps one loop's card in Slack, and the same as what is stored."""

import asyncio
import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from treadle_bot.slack.blocks import NO_UNFURL, Drawing
from treadle_bot.slack.shared_channels import needs_a_warning, warning
from treadle_bot.slack.web import Json, SlackRateLimited, SlackRejected, Web, labelled
from treadle_bot.views.card import card
from treadle_bot.views.parts import Aside
from treadle_core.store.outbox import Card
from .loop_outbox import LoopOutbox

log = logging.getLogger(__name__)

_IS_SHARED = "shared_with_another_organisation"
_GONE = ("message_not_found", "edit_window_closed", "cant_update_message")
_NO_ACCESS = (
    *("not_in_channel", "channel_not_found", "is_archived", "is_inactive"),
    *("restricted_action", "cannot_reply_to_message", "ekm_access_denied", _IS_SHARED),
)


class CardKeeper:
    def __init__(
        self, web: Web, outbox: LoopOutbox, fallback_user: Callable[[], str | None]
    ) -> None:
        self._web = web
        self._outbox = outbox
        # Whose DM takes a loop that was started from a terminal and cannot reach its channel.
        self._fallback_user = fallback_user
        self._placing = asyncio.Lock()
        self._moving = asyncio.Lock()

    async def place(self) -> Card:
        """Make sure that the card has been posted."""
        async with self._placing:
            while self._outbox.card.message is None:
                channel = self._outbox.card.channel
                try:
                    if await needs_a_warning(self._outbox.engine, self._web, channel):
                        await self._outbox.note(was_shared=True)
                        raise SlackRejected("chat.postMessage", _IS_SHARED)
                    await self._post()
                except SlackRejected as refusal:
                    await self.regain_access(channel, refusal)
            return self._outbox.card

    async def redraw(self) -> None:
        if (deleted := self._outbox.latest.deleted) and deleted == self._outbox.card.message:
            await self.forget()
        await self._make_way_for_work()
        await self.place()
        if _digest(await self._drawn()) == self._outbox.card.drawn:
            return
        async with self._web.limiter.turn("chat.update", None, self._outbox.is_urgent):
            # Drawn only now, so that all the changes of the wait go in one call.
            message, where = await self._drawn(), await self.place()
            # If the answer is lost, Slack may show either version.
            await self._outbox.note(drawn=None)
        try:
            await self._web.send("chat.update", channel=where.channel, ts=where.message, **message)
        except SlackRejected as refusal:
            await (
                self.forget()
                if refusal.error in _GONE
                else self.regain_access(where.channel, refusal)
            )
            await self.redraw()
        else:
            await self._outbox.note(drawn=_digest(message))

    async def _make_way_for_work(self) -> None:
        """In a thread, the live card belongs below the plan, where the operator is looking."""
        where = self._outbox.card
        if where.is_provisional and not (await self._outbox.loop()).traits.is_proposed:
            async with self._placing:
                if where.thread and where.message:
                    with suppress(SlackRejected):
                        await self._web.call("chat.delete", channel=where.channel, ts=where.message)
                    await self.forget()
                await self._outbox.note(is_provisional=False)

    async def forget(self) -> None:
        """The card is gone, and must be posted again."""
        on_the_card = self._outbox.origin.message is None
        await self._outbox.note(
            message=None, **({"mark": None, "marks": ()} if on_the_card else {})
        )

    async def regain_access(self, channel: str, refusal: SlackRejected) -> None:
        """Join the channel, or else move to the operator's DM. Raises if neither can help."""
        async with self._moving:
            if channel == self._outbox.card.channel:
                await self._join_or_move(refusal)

    async def _join_or_move(self, refusal: SlackRejected) -> None:
        where, origin = self._outbox.card, self._outbox.origin
        if not refusal.error.startswith(_NO_ACCESS) or where.diverted_from:
            raise refusal
        if refusal.error == "not_in_channel" and await self._web.join(where.channel):
            return
        user = origin.user if origin.team else self._fallback_user()
        if user is None:
            raise refusal
        dm = await self._web.dm_of(user)
        log.info("Moving to a DM: %s", refusal)
        await self.forget()
        await self._outbox.note(channel=dm, thread=None, diverted_from=where.channel, tried_at=None)

    async def _post(self) -> None:
        where, label = self._outbox.card, f"{self._outbox.loop_id}:card"
        if where.tried_at:
            found = await self._web.find_earlier(where.channel, where.thread, where.tried_at, label)
            if found:
                await self._outbox.note(message=found, drawn=None, tried_at=None)
                return
        async with self._web.limiter.turn(
            "chat.postMessage", where.channel, self._outbox.is_urgent
        ):
            is_provisional = (await self._outbox.loop()).traits.is_proposed
            message, tried_at = await self._drawn(), where.tried_at or datetime.now(UTC)
            await self._outbox.note(tried_at=tried_at, is_provisional=is_provisional)
        try:
            posted = await self._web.send(
                "chat.postMessage",
                channel=where.channel,
                thread_ts=where.thread,
                metadata=labelled(label),
                **message,
                **NO_UNFURL,
            )
        except (SlackRejected, SlackRateLimited):
            await self._outbox.note(tried_at=where.tried_at)
            raise
        await self._outbox.note(message=posted["ts"], drawn=_digest(message), tried_at=None)

    async def _drawn(self) -> Json:
        view = card(await self._outbox.loop(), datetime.now(UTC))
        if (channel := self._outbox.card.diverted_from) and self._outbox.card.was_shared:
            view = replace(view, parts=(*view.parts, *warning(channel)))
        elif channel:
            why = "Treadle cannot post where you started this loop, so it reports here. "
            view = replace(view, parts=(*view.parts, Aside((f"{why}Invite it with /invite.",))))
        return Drawing(self._outbox.mask, self._web.names).message(view)


def _digest(message: Json) -> str:
    return hashlib.sha256(json.dumps(message).encode()).hexdigest()[:16]
