"""Bolt's listeners for commands, clicks and events. Each parses, calls the engine and replies."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from slack_bolt.async_app import AsyncAck, AsyncApp

from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.grammar import Command, parse_chat
from treadle_bot.commands.plain_words import understood
from treadle_bot.slack.blocks import ButtonPayload
from treadle_bot.slack.web import Json, Web
from treadle_bot.views.home import BACK_HOME
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.origin import current_origin
from .form import FORM, SHORTCUT, StartForm
from .home_tab import HomeTab
from .plan_form import PLAN_FORM, PlanForm
from .replies import Asker, Replies
from .steering import Steering
from .threads import Threads
from .user_message import Bot, UserMessage, as_typed

# A second click of any other button finds that the loop has moved on, or changes nothing.
_NOT_TWICE = ("ask", "start", "fork", "say")
_HAS_AN_ANSWER = (
    *("routines", "status", "diff", "log", "notes", "rules", "trust"),
    *("halt", "list", "help", "digest", "hosts"),
)
_ACK_WITHIN_S = 0.1


@asynccontextmanager
async def _acknowledged(ack: AsyncAck) -> AsyncIterator[None]:
    """After the work if that is quick, so that a crash shows as an error and not as silence."""

    async def soon() -> None:
        await asyncio.sleep(_ACK_WITHIN_S)
        await ack()

    timer = asyncio.create_task(soon())
    try:
        yield
    finally:
        timer.cancel()
        await ack()


@dataclass(frozen=True)
class Listeners:
    engine: Engine
    web: Web
    bot: Bot
    replies: Replies
    steering: Steering
    threads: Threads
    form: StartForm
    plan_form: PlanForm
    home: HomeTab

    def register(self, app: AsyncApp) -> None:
        # Any name will do, so that a workspace where /loop is taken can rename it.
        app.command(re.compile(".*"))(self.on_command)
        app.action(re.compile(".*"))(self.on_click)
        app.shortcut(SHORTCUT)(self.on_shortcut)
        app.view(FORM)(self.form.submit)
        app.view(PLAN_FORM)(self.plan_form.submit)
        app.event("app_mention")(self.on_message)
        app.event("message")(self.on_message)
        app.event("app_home_opened")(self.on_home_opened)

    async def on_command(self, ack: AsyncAck, body: Json) -> None:
        asker, text = Asker.of(body), as_typed(body.get("text", "")).strip()
        async with _acknowledged(ack), self.replies.explaining(asker):
            if text:
                call = CommandCall(self.engine, understood(text), key=body["trigger_id"])
                await self.steering.perform(asker, call)
            else:
                await self.form.open(body)

    async def on_shortcut(self, ack: AsyncAck, body: Json) -> None:
        await ack()
        async with self.replies.explaining(Asker.of(body)):
            await self.form.open(body)

    async def on_message(self, event: Json) -> None:
        channel, subtype = event["channel"], event.get("subtype")
        if subtype not in ("message_changed", "message_deleted"):
            if post := UserMessage.of(self.bot, channel, event):
                await self.threads.receive(post)
            return
        before, after = event.get("previous_message") or {}, event.get("message") or {}
        is_deleted = subtype == "message_deleted" or after.get("subtype") == "tombstone"
        if is_deleted and before.get("user") == self.bot.user:
            await asyncio.to_thread(self._note_if_a_live_card, channel, before)
        elif post := UserMessage.of(self.bot, channel, before if is_deleted else after):
            was = replace(post, markup=before.get("text", post.markup))
            if post.thread or was != post:
                await self.threads.revise(was, None if is_deleted else post)

    def _note_if_a_live_card(self, channel: str, deleted: Json) -> None:
        root = deleted.get("thread_ts") or deleted["ts"]
        for loop, card in self.engine.store.outbox.in_thread(channel, root):
            if card.message == deleted["ts"] and not loop.has_ended:
                with self.engine.store.write() as store:
                    store.lose_card(loop.id, deleted["ts"])

    async def on_home_opened(self, event: Json) -> None:
        if event.get("tab") == "home":
            await self.home.show(event["user"])

    async def on_click(self, ack: AsyncAck, body: Json, action: Json) -> None:
        asker, place = Asker.of(body), body["container"]
        payload = ButtonPayload.unpack(action["value"])
        async with _acknowledged(ack), self.replies.explaining(asker):
            if payload.command == BACK_HOME:
                return self._show_the_loops(asker)
            command = parse_chat(payload.command)
            if command.verb.name == "edit":
                await self.plan_form.open(body, command.text, payload.seen)
                return self._show_the_loops(asker)
            if payload.reply:
                await self._pass_on(payload.reply, command)
            else:
                verb, clicked_on = (
                    command.verb.name,
                    place.get("message_ts") or place.get("view_id"),
                )
                key = (
                    f"{verb}:{clicked_on}:{command.text[:6]}:{payload.seen}"
                    if verb in _NOT_TWICE
                    else None
                )
                call = CommandCall(self.engine, command, key=key, seen=payload.seen)
                is_held = verb in ("resume", "approve") and await asyncio.to_thread(
                    lambda: self.engine.is_halted
                )
                is_quiet = not (is_held or verb in _HAS_AN_ANSWER)
                await self.steering.perform(asker, call, quietly=is_quiet)
                if is_quiet:
                    self._show_the_loops(asker)
            label = as_typed(action["text"]["text"])
            self.replies.in_the_background(self.replies.use_up_buttons(body, label))
        return None

    def _show_the_loops(self, asker: Asker) -> None:
        """In Home, where the answer that held the button is now out of date."""
        if asker.is_at_home:
            self.replies.in_the_background(self.home.show(current_origin().user))

    async def _pass_on(self, ts: str, command: Command) -> None:
        """The button says what to do with an earlier message."""
        origin = current_origin()
        assert origin.channel
        async for message in self.web.messages(origin.channel, origin.thread or ts, float(ts) - 1):
            if message["ts"] == ts and (post := UserMessage.of(self.bot, origin.channel, message)):
                if command.verb.name == "ask":
                    return await self.steering.ask_about(post)
                return await self.steering.pass_on(post, command.text)
        raise Refused("That message has been deleted.")
