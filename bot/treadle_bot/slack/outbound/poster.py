"""Sends a loop's pending posts to its thread: in order, and each once."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from treadle_bot.slack.blocks import DECISION, NO_UNFURL, Drawing, attachments, with_a_record
from treadle_bot.slack.web import Json, SlackRateLimited, SlackRejected, Web, labelled
from treadle_bot.views.hooks import NOTICES
from treadle_bot.views.parts import Aside, Part, View
from treadle_core.store.outbox import OpenPost, Post
from .card_keeper import CardKeeper
from .loop_outbox import LoopOutbox

log = logging.getLogger(__name__)

_MOST_OPEN_POSTS = 10
_INVALID_MESSAGE = (
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_too_long",
    "msg_blocks_too_long",
)


class Poster:
    def __init__(self, web: Web, outbox: LoopOutbox, cards: CardKeeper) -> None:
        self._web = web
        self._outbox = outbox
        self._cards = cards

    async def send_all(self) -> None:
        while pending := await self._outbox.posts():
            number, post = next(iter(pending.items()))
            view = NOTICES[post.notice](self._outbox.mask.model(post.loop))
            if post.is_text_sent or (
                post.notice == "decided" and await self._has_recorded(post, view)
            ):
                await self._send_files(number, post, view)
                await self._outbox.note_post(number, None)
                continue
            channel = (await self._cards.place()).channel
            try:
                await self._send_text(number, post, view)
            except SlackRejected as refusal:
                await self._cards.regain_access(channel, refusal)
            else:
                await self._outbox.note_post(number, post.but(is_text_sent=True, tried_at=None))

    async def _has_recorded(self, post: Post, view: View) -> bool:
        """In the place of the buttons that asked. False if it needs a post of its own."""
        has_replaced = await self._replace_buttons(post, view.parts[0])
        decision = post.loop.last_decision
        return has_replaced or not (decision and decision.has_new_limits)

    async def _replace_buttons(self, post: Post, part: Part, but_in: str | None = None) -> bool:
        """In the posts of its loop that still ask. False if there is none."""
        where, [record] = await self._cards.place(), self._drawing.blocks([part])
        settled = [x for x in where.open_posts if x.loop == post.loop.id and x.message != but_in]
        for one in settled:
            update = {"text": one.text, "blocks": with_a_record(one.blocks, DECISION, record)}
            with suppress(SlackRejected):
                await self._web.call("chat.update", channel=where.channel, ts=one.message, **update)
        await self._outbox.note(open_posts=tuple(x for x in where.open_posts if x not in settled))
        return bool(settled)

    async def _note_if_it_asks(self, post: Post, message: Json, ts: str) -> None:
        if any(block.get("block_id", "").startswith(DECISION) for block in message["blocks"]):
            asking = OpenPost(loop=post.loop.id, message=ts, **message)
            others = (one for one in self._outbox.card.open_posts if one.message != ts)
            await self._outbox.note(open_posts=(*others, asking)[-_MOST_OPEN_POSTS:])
            if post.notice == "rest":
                await self._replace_buttons(post, Aside(("A later post takes its place.",)), ts)

    @property
    def _drawing(self) -> Drawing:
        return Drawing(self._outbox.mask, self._web.names)

    async def _send_text(self, number: int, post: Post, view: View) -> None:
        where, label = await self._cards.place(), f"{self._outbox.loop_id}:{number}"
        message = self._drawing.message(view, DECISION)
        if earlier := await self._arrived(post, label):
            await self._note_if_it_asks(post, message, earlier)
            return
        async with self._web.limiter.turn(
            "chat.postMessage", where.channel, self._outbox.is_urgent
        ):
            tried = post.but(tried_at=post.tried_at or datetime.now(UTC))
            await self._outbox.note_post(number, tried)
        try:
            await self._note_if_it_asks(post, message, await self._post(message, label))
        except SlackRateLimited:
            await self._outbox.note_post(number, post)
            raise
        except SlackRejected as refusal:
            if refusal.error not in _INVALID_MESSAGE:
                raise
            log.error("Sending only a summary: %s", refusal)
            await self._post({"text": message["text"]}, label)

    async def _post(self, message: Json, label: str) -> str:
        where = await self._cards.place()
        posted = await self._web.send(
            "chat.postMessage",
            channel=where.channel,
            thread_ts=where.root,
            metadata=labelled(label),
            **message,
            **NO_UNFURL,
        )
        return str(posted["ts"])

    async def _send_files(self, number: int, post: Post, view: View) -> None:
        if post.notice == "outputs":
            view = replace(view, files=await self._outbox.outputs(post.loop))
        elif view.files:
            view = replace(view, files=await self._outbox.delivered(post.loop))
        files = await asyncio.to_thread(attachments, view, self._outbox.mask)
        if not files or (post.upload and await self._arrived(post, post.upload)):
            return
        try:
            staged, where = await self._web.stage(files), await self._cards.place()
            tried = post.but(tried_at=datetime.now(UTC), upload=staged[0]["id"])
            await self._outbox.note_post(number, tried)
            await self._web.share(staged, where.channel, where.root)
        except SlackRejected as refusal:
            log.warning("The post goes without its files: %s", refusal)

    async def _arrived(self, post: Post, label: str) -> str | None:
        if post.tried_at is None:
            return None
        where = await self._cards.place()
        return await self._web.find_earlier(where.channel, where.root, post.tried_at, label)
