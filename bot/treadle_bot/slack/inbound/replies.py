"""Answers that only the person who asked can see."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import aiohttp

from treadle_bot.slack.attachments import attachments, stage
from treadle_bot.slack.blocks import NO_UNFURL, ONE_PAYLOAD, Drawing
from treadle_bot.slack.web import Json, SlackRateLimited, SlackRejected, TryLater, Web
from treadle_bot.views.parts import Aside, Person, View
from treadle_core.engine.engine import Engine
from treadle_core.origin import current_origin

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Asker:
    """How to answer the person in the current origin."""

    response_url: str | None = None
    thread: str | None = None

    @classmethod
    def of(cls, body: Json) -> "Asker":
        """For a command, a click or a shortcut."""
        inside = body.get("container", {}).get("thread_ts") or body.get("message", {}).get(
            "thread_ts"
        )
        return cls(body.get("response_url"), inside)


class Replies:
    def __init__(self, engine: Engine, web: Web) -> None:
        self._engine = engine
        self._web = web
        self._under_way: set[asyncio.Task[None]] = set()

    def soon(self, asker: Asker, view: View) -> None:
        self.in_the_background(self.privately(asker, view))

    def in_the_background(self, work: Coroutine[Any, Any, None]) -> None:
        """So that a slow Slack holds up neither an acknowledgement nor the next message."""
        task = asyncio.create_task(work)
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)

    def drop_all(self) -> None:
        for task in self._under_way:
            task.cancel()

    async def privately(self, asker: Asker, view: View) -> None:
        try:
            view = await self._with_files_sent(view)
            await self._send(asker, await asyncio.to_thread(self._drawing.message, view))
        except (SlackRejected, TryLater) as failure:
            log.warning("A private reply was lost: %s", failure)

    async def _send(self, asker: Asker, message: Json) -> None:
        if asker.thread:
            message = {**message, "thread_ts": asker.thread}
        if asker.response_url:
            # It lasts half an hour, and a form can be open for longer.
            with suppress(SlackRejected):
                in_place = {**message, **NO_UNFURL, "replace_original": False}
                return await self._respond(asker.response_url, in_place)
        while True:
            with suppress(SlackRateLimited):
                return await self._post(message)

    async def _post(self, message: Json) -> None:
        user, channel = current_origin().user, current_origin().channel
        if channel:
            await self._web.call("chat.postEphemeral", channel=channel, user=user, **message)
        else:
            await self._web.call("chat.postMessage", channel=user, **message, **NO_UNFURL)

    async def use_up_buttons(self, body: Json, label: str) -> None:
        """Show who pressed, in place of buttons that have had their one press."""
        used = body["actions"][0]["block_id"]
        if not used.startswith(ONE_PAYLOAD):
            return
        update: Json = {"delete_original": True}
        if not body["container"].get("is_ephemeral"):
            who = Aside((f"“{label}” pressed by", Person(current_origin().user)))
            [pressed] = self._drawing.blocks([who])
            blocks = [
                pressed if b.get("block_id") == used else b for b in body["message"]["blocks"]
            ]
            update = {"text": body["message"]["text"], "blocks": blocks, "replace_original": True}
        try:
            await self._respond(body["response_url"], {**update, **NO_UNFURL})
        except (SlackRejected, TryLater) as failure:
            log.warning("The buttons stay: %s", failure)

    @property
    def _drawing(self) -> Drawing:
        return Drawing(self._engine.settings.last_good().mask)

    async def _with_files_sent(self, view: View) -> View:
        """A private message cannot hold a file, so long text goes to the asker's DM."""
        mask = self._engine.settings.last_good().mask
        files = await asyncio.to_thread(attachments, view, mask)
        if not files:
            return view
        what = "chart" if view.chart else "whole text"
        try:
            dm = await self._web.dm_of(current_origin().user)
            await self._web.share(await stage(self._web, files), dm, None)
            remark = f"The {what} is in your DM with Treadle."
        except (SlackRejected, TryLater) as failure:
            remark = f"The {what} could not be uploaded ({failure}). A terminal shows it."
        return replace(view, parts=(*view.parts, Aside((remark,))))

    async def _respond(self, url: str, message: Json) -> None:
        try:
            async with self._web.session.post(url, json=message) as response:
                if 400 <= response.status < 429:
                    raise SlackRejected("response_url", str(response.status))
                response.raise_for_status()
        except (aiohttp.ClientError, TimeoutError) as failure:
            raise TryLater(f"response_url: {type(failure).__name__}") from None
