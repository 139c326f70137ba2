"""Sends the posts that belong to no loop: alarms, offers and digests. Each goes once."""

import asyncio
import logging
from collections.abc import Callable
from datetime import UTC, datetime

from treadle_bot.slack.attachments import attachments, stage
from treadle_bot.slack.blocks import NO_UNFURL, Drawing
from treadle_bot.slack.outbound.once import find_earlier, labelled
from treadle_bot.slack.web import Declined, TryLater, Web
from treadle_bot.views.routines import bulletin as view_of
from treadle_core.engine.engine import Engine
from treadle_core.fleet.bulletins import Bulletin
from treadle_core.store.database import StoreUnavailable

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 3


class Herald:
    def __init__(self, engine: Engine, web: Web, stand_in: Callable[[], str | None]) -> None:
        self._engine = engine
        self._web = web
        # Whose DM takes what has no channel, or cannot reach it.
        self._stand_in = stand_in

    async def run(self) -> None:
        while True:
            try:
                for number, bulletin in (await asyncio.to_thread(self._pending)).items():
                    await self._deliver(number, bulletin)
            except Exception as failure:
                is_expected = isinstance(failure, TryLater | StoreUnavailable)
                log.warning("Will try again: %s", failure, exc_info=not is_expected)
            await asyncio.sleep(max(0.1, _LOOK_EVERY_S / self._web.pacer.speed))

    async def _deliver(self, number: int, bulletin: Bulletin) -> None:
        try:
            if bulletin.message is None:
                bulletin = await self._post(number, bulletin)
            await self._upload(number, bulletin)
        except Declined as refusal:
            if await self._can_go_elsewhere(number, bulletin, refusal):
                return
            log.error("Slack will not take a %s post: %s", bulletin.news.kind, refusal)
        await self._note(number, None)

    async def _post(self, number: int, bulletin: Bulletin) -> Bulletin:
        channel, label = bulletin.channel or await self._direct_message(), f"bulletin:{number}"
        sent = bulletin.tried_at and await find_earlier(
            self._web, channel, None, bulletin.tried_at, label
        )
        if not sent:
            await self._note(number, bulletin.but(tried_at=bulletin.tried_at or datetime.now(UTC)))
            drawn = Drawing(self._engine.settings.last_good().mask).message(view_of(bulletin.news))
            arguments = {"channel": channel, "metadata": labelled(label), **drawn, **NO_UNFURL}
            sent = (await self._web.call("chat.postMessage", **arguments))["ts"]
        await self._note(
            number, bulletin := bulletin.but(channel=channel, message=sent, tried_at=None)
        )
        return bulletin

    async def _upload(self, number: int, bulletin: Bulletin) -> None:
        """A chart goes into the channel, where it is seen. A long listing goes into the thread."""
        assert bulletin.channel
        view, mask = view_of(bulletin.news), self._engine.settings.last_good().mask
        channel, thread = bulletin.channel, None if view.chart else bulletin.message
        tried_at, upload = bulletin.tried_at, bulletin.upload
        if tried_at and upload and await find_earlier(self._web, channel, thread, tried_at, upload):
            return
        if files := await asyncio.to_thread(attachments, view, mask):
            staged = await stage(self._web, files)
            await self._note(
                number, bulletin.but(tried_at=datetime.now(UTC), upload=staged[0]["id"])
            )
            await self._web.share(staged, channel, thread)

    async def _can_go_elsewhere(self, number: int, bulletin: Bulletin, refusal: Declined) -> bool:
        """An alarm that its channel will not take must still reach someone."""
        if bulletin.channel is None or bulletin.message:
            return False
        if refusal.error != "not_in_channel" or not await self._web.join(bulletin.channel):
            await self._note(number, bulletin.but(channel=None, tried_at=None))
        return True

    async def _direct_message(self) -> str:
        if (user := self._stand_in()) is None:
            raise Declined("conversations.open", "there is no operator to tell")
        return await self._web.dm_of(user)

    def _pending(self) -> dict[int, Bulletin]:
        with self._engine.store.read() as store:
            return store.logbook.bulletins()

    async def _note(self, number: int, bulletin: Bulletin | None) -> None:
        def save() -> None:
            with self._engine.store.write() as store:
                store.logbook.amend(number, bulletin)

        await asyncio.to_thread(save)
