"""Each listener parses, calls the engine and replies."""

import asyncio
import logging
import re

from slack_bolt.async_app import AsyncAck, AsyncApp

from treadle_bot.commands.call import Answer, Call
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import UnknownVerb, parse_chat
from treadle_bot.slack.markup import as_typed
from treadle_bot.slack.presses import Press
from treadle_bot.slack.replies import Replies
from treadle_bot.slack.web import Json
from treadle_bot.views.parts import Button, sentence
from treadle_core.engine.engine import Engine
from treadle_core.loop.model import Loop
from treadle_core.refusal import Refused

log = logging.getLogger(__name__)

_WAIT_FOR_CARD_S = 2


class Listeners:
    def __init__(self, engine: Engine, replies: Replies, bot_user: str) -> None:
        self._engine = engine
        self._replies = replies
        self._mention = re.compile(rf"<@{bot_user}(\|[^>]*)?>[\s,:]*")

    def register(self, app: AsyncApp) -> None:
        # Any name will do, so that a workspace where /loop is taken can rename it.
        app.command(re.compile(".*"))(self.on_command)
        app.event("app_mention")(self.on_mention)
        app.action(re.compile(".*"))(self.on_press)

    async def on_command(self, ack: AsyncAck, body: Json) -> None:
        await ack()
        await self._obey(body, as_typed(body.get("text", "")), key=body["trigger_id"])

    async def on_mention(self, body: Json, event: Json) -> None:
        before, _, after = [*self._mention.split(event["text"], maxsplit=1), "", ""][:3]
        text = as_typed(after.strip() or before)
        await self._obey(body, text, key=f"{event['channel']}:{event['ts']}")

    async def on_press(self, ack: AsyncAck, body: Json, action: Json) -> None:
        await ack()
        press, place = Press.unpack(action["value"]), body["container"]
        key = f"{place.get('channel_id')}:{place.get('message_ts')}:{action['action_id']}"
        answer = await self._perform(body, press.command, key, press.seen)
        if answer:
            await self._replies.use_up_buttons(body, as_typed(action["text"]["text"]))

    async def _obey(self, body: Json, text: str, key: str) -> None:
        answer = await self._perform(body, text, key)
        if answer and answer.started:
            await self._point_to_card(body, answer.started)
        elif answer:
            await self._replies.privately(body, answer.view)

    async def _perform(
        self, body: Json, text: str, key: str, seen: int | None = None
    ) -> Answer | None:
        """None if it was refused, in which case the person has been told why."""
        try:
            return await asyncio.to_thread(
                lambda: perform(Call(self._engine, parse_chat(text), key=key, seen=seen))
            )
        except UnknownVerb as refusal:
            reply = sentence(str(refusal), Button("Start this as a loop", f"start {text}"))
        except Refused as refusal:
            reply = sentence(str(refusal))
        except Exception:
            log.exception("A command failed")
            reply = sentence("Treadle met an error of its own. Its log has the details.")
        await self._replies.privately(body, reply)
        return None

    async def _point_to_card(self, body: Json, loop: Loop) -> None:
        """The card is answer enough, unless it is late or somewhere else."""
        await asyncio.sleep(_WAIT_FOR_CARD_S)
        card = await asyncio.to_thread(self._engine.store.outbox.card, loop.id)
        if card and card.diverted_from:
            where = "Treadle cannot post here, so the card is in your DM with it."
        elif card and card.channel != body.get("channel_id", card.channel):
            where = "Its card is in the channel that you named."
        elif card and card.message is None:
            where = "Its card will follow."
        else:
            return
        await self._replies.privately(body, sentence(f"Started loop `{loop.id}`. {where}"))
