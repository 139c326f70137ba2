"""Sends the posts that belong to no loop: alarms, offers and digests. Each goes once."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime

from treadle_bot.slack.blocks import NO_UNFURL, Drawing, attachments
from treadle_bot.slack.shared_channels import needs_a_warning, warning
from treadle_bot.slack.web import SlackRejected, TryLater, Web, labelled
from treadle_bot.views.routines import notice as view_of
from treadle_core.engine.engine import Engine
from treadle_core.errors import StoreUnavailable
from treadle_core.features.routines.records import ChannelNotice
from treadle_core.features.routines.store import RoutineStore

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 3


class NoticeSender:
    def __init__(self, engine: Engine, web: Web, fallback_user: Callable[[], str | None]) -> None:
        self._engine = engine
        self._web = web
        # Whose DM takes what has no channel, or cannot reach it.
        self._fallback_user = fallback_user

    async def run(self) -> None:
        while True:
            try:
                for number, notice in (await asyncio.to_thread(self._pending)).items():
                    await self._deliver(number, notice)
            except Exception as failure:
                is_expected = isinstance(failure, TryLater | StoreUnavailable)
                log.warning("Will try again: %s", failure, exc_info=not is_expected)
            await asyncio.sleep(max(0.1, _LOOK_EVERY_S / self._web.limiter.speed))

    async def _deliver(self, number: int, notice: ChannelNotice) -> None:
        try:
            if notice.message is None:
                notice = await self._post(number, notice)
            await self._upload(number, notice)
        except SlackRejected as refusal:
            if await self._can_go_elsewhere(number, notice, refusal):
                return
            log.error("Slack will not take a %s post: %s", notice.news.kind, refusal)
        await self._note(number, None)

    async def _post(self, number: int, notice: ChannelNotice) -> ChannelNotice:
        view, channel = view_of(notice.news), notice.channel
        if channel and await needs_a_warning(self._engine, self._web, channel):
            view, channel = replace(view, parts=(*view.parts, *warning(channel))), None
        channel, label = channel or await self._direct_message(), f"bulletin:{number}"
        sent = notice.tried_at and await self._web.find_earlier(
            channel, None, notice.tried_at, label
        )
        if not sent:
            await self._note(number, notice.but(tried_at=notice.tried_at or datetime.now(UTC)))
            drawn = Drawing(self._engine.settings.last_good().mask).message(view)
            arguments = {"channel": channel, "metadata": labelled(label), **drawn, **NO_UNFURL}
            sent = (await self._web.call("chat.postMessage", **arguments))["ts"]
        await self._note(number, notice := notice.but(channel=channel, message=sent, tried_at=None))
        return notice

    async def _upload(self, number: int, notice: ChannelNotice) -> None:
        """A chart goes into the channel, where it is seen. A long listing goes into the thread."""
        assert notice.channel
        view, mask = view_of(notice.news), self._engine.settings.last_good().mask
        channel, thread = notice.channel, None if view.chart else notice.message
        tried_at, upload = notice.tried_at, notice.upload
        if tried_at and upload and await self._web.find_earlier(channel, thread, tried_at, upload):
            return
        if files := await asyncio.to_thread(attachments, view, mask):
            staged = await self._web.stage(files)
            await self._note(number, notice.but(tried_at=datetime.now(UTC), upload=staged[0]["id"]))
            await self._web.share(staged, channel, thread)

    async def _can_go_elsewhere(
        self, number: int, notice: ChannelNotice, refusal: SlackRejected
    ) -> bool:
        """An alarm that its channel will not take must still reach someone."""
        if notice.channel is None or notice.message:
            return False
        if refusal.error != "not_in_channel" or not await self._web.join(notice.channel):
            await self._note(number, notice.but(channel=None, tried_at=None))
        return True

    async def _direct_message(self) -> str:
        if (user := self._fallback_user()) is None:
            raise SlackRejected("conversations.open", "there is no operator to tell")
        return await self._web.dm_of(user)

    def _pending(self) -> dict[int, ChannelNotice]:
        with self._engine.store.read() as store:
            return RoutineStore(store).notices()

    async def _note(self, number: int, notice: ChannelNotice | None) -> None:
        def save() -> None:
            with self._engine.store.write() as store:
                RoutineStore(store).amend(number, notice)

        await asyncio.to_thread(save)
