"""Carries out commands for people in Slack, and gives answers that only the asker can see."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import aiohttp

from treadle_bot.commands.call import Answer, CommandCall, that_it_began
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.plain_words import UnclearCommand
from treadle_bot.slack.blocks import NO_UNFURL, SINGLE_USE, Drawing, attachments, with_a_record
from treadle_bot.slack.web import Json, SlackRateLimited, SlackRejected, TryLater, Web
from treadle_bot.views.parts import Aside, Button, Person, View, sentence
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.loop.model import Loop
from treadle_core.origin import current_origin
from .home_tab import HomeTab
from .user_message import UserMessage

log = logging.getLogger(__name__)

_WAIT_FOR_CARD_S = 2


@dataclass(frozen=True)
class Asker:
    """How to answer the person in the current origin."""

    response_url: str | None = None
    thread: str | None = None
    is_at_home: bool = False

    @classmethod
    def of(cls, body: Json) -> "Asker":
        """For a command, a click or a shortcut."""
        container, message = body.get("container", {}), body.get("message", {})
        thread = container.get("thread_ts") or message.get("thread_ts")
        # The first message of a thread is seen in the channel, where its thread may be closed.
        is_the_first = thread == (container.get("message_ts") or message.get("ts"))
        is_at_home = body.get("view", {}).get("type") == "home"
        return cls(body.get("response_url"), None if is_the_first else thread, is_at_home)


class Replies:
    def __init__(self, engine: Engine, web: Web, home: HomeTab) -> None:
        self._engine = engine
        self._web = web
        self._home = home
        self._under_way: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def explaining(self, asker: Asker, reply: str | None = None) -> AsyncIterator[None]:
        """Turns a refusal into a reply. What may work later is raised again afterwards."""
        try:
            yield
        except UnclearCommand as slip:
            verb = slip.corrected.split()[0]
            corrected = Button(
                f"Yes, {verb}{' the loops' * (verb == 'list')}", slip.corrected, "primary"
            )
            as_typed = Button("No, ask the assistant", f"ask {slip.as_typed}", reply=reply)
            self.soon(asker, sentence(str(slip), corrected, as_typed))
        except Refused as refusal:
            self.soon(asker, sentence(str(refusal)))
            if isinstance(refusal, StoreUnavailable):
                raise
        except TryLater:
            raise
        except Exception:
            log.exception("A request failed")
            self.soon(asker, sentence("Treadle met an error of its own. Its log has more."))

    async def perform(self, asker: Asker, call: CommandCall, *, quietly: bool = False) -> Answer:
        """Carry out a command, and tell the asker how it went."""
        answer = await asyncio.to_thread(perform, call)
        if answer.started:
            self.in_the_background(self._point_to_card(asker, answer.started))
        elif not quietly:
            self.soon(asker, answer.view)
        return answer

    async def _point_to_card(self, asker: Asker, loop: Loop) -> None:
        """The card is answer enough, unless it is late or somewhere else."""
        await asyncio.sleep(_WAIT_FOR_CARD_S)
        card = await asyncio.to_thread(self._engine.store.outbox.card, loop.id)
        if card and card.was_shared:
            where = "Another organisation shares this channel, so it reports in your DM for now."
        elif card and card.diverted_from:
            where = "Treadle cannot post here, so the card is in your DM with it."
        elif card and card.channel != current_origin().channel:
            where = "Its card is in the channel that you named."
        elif card and card.message is None and not loop.traits.is_proposed:
            where = "Its card will follow."
        else:
            return
        await self.privately(asker, sentence(f"{that_it_began(loop)} {where}"))

    def tell(self, post: UserMessage, hint: View | None) -> None:
        if hint:
            self.soon(Asker(thread=post.thread), hint)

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
            if asker.is_at_home:
                await self._home.show(current_origin().user, view)
            else:
                await self._send(asker, await asyncio.to_thread(self._drawing.message, view))
        except (SlackRejected, TryLater) as failure:
            log.warning("A private reply was lost: %s", failure)

    async def _send(self, asker: Asker, message: Json) -> None:
        if asker.thread:
            message = {**message, "thread_ts": asker.thread}
            # Slack documents no private reply into a thread by the URL.
            with suppress(SlackRejected, SlackRateLimited):
                return await self._post(message)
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
        """Show who clicked, in place of buttons that can be used only once."""
        used = body["actions"][0]["block_id"]
        if not used.startswith(SINGLE_USE):
            return
        update: Json = {"delete_original": True}
        if not body["container"].get("is_ephemeral"):
            who = Aside((f"“{label}” pressed by", Person(current_origin().user)))
            [clicked] = self._drawing.blocks([who])
            blocks = with_a_record(body["message"]["blocks"], used, clicked)
            update = {"text": body["message"]["text"], "blocks": blocks, "replace_original": True}
        try:
            await self._respond(body["response_url"], {**update, **NO_UNFURL})
        except (SlackRejected, TryLater) as failure:
            log.warning("The buttons stay: %s", failure)

    @property
    def _drawing(self) -> Drawing:
        return Drawing(self._engine.settings.last_good().mask, self._web.names)

    async def _with_files_sent(self, view: View) -> View:
        """A private message cannot hold a file, so long text goes to the asker's DM."""
        mask = self._engine.settings.last_good().mask
        files = await asyncio.to_thread(attachments, view, mask)
        if not files:
            return view
        what = "chart" if view.chart else "whole text"
        try:
            dm = await self._web.dm_of(current_origin().user)
            await self._web.share(await self._web.stage(files), dm, None)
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
