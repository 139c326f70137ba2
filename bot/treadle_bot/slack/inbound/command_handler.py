"""Carries out a command for someone in Slack, and tells them privately how it went."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from treadle_bot.commands.call import Answer, CommandCall
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import UnknownVerb
from treadle_bot.slack.inbound.replies import Asker, Replies
from treadle_bot.slack.web import TryLater
from treadle_bot.views.parts import Button, sentence
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.origin import current_origin

log = logging.getLogger(__name__)

_WAIT_FOR_CARD_S = 2


class CommandHandler:
    def __init__(self, engine: Engine, replies: Replies) -> None:
        self._engine = engine
        self._replies = replies

    @asynccontextmanager
    async def explaining(self, asker: Asker, typed: str = "") -> AsyncIterator[None]:
        """Turns a refusal into a reply. What may work later is raised again afterwards."""
        try:
            yield
        except UnknownVerb as refusal:
            offer = Button("Start this as a loop", f"start {typed}")
            self._replies.soon(asker, sentence(str(refusal), offer))
        except Refused as refusal:
            self._replies.soon(asker, sentence(str(refusal)))
            if isinstance(refusal, StoreUnavailable):
                raise
        except TryLater:
            raise
        except Exception:
            log.exception("A request failed")
            self._replies.soon(
                asker, sentence("Treadle met an error of its own. Its log has more.")
            )

    async def perform(self, asker: Asker, call: CommandCall, *, quietly: bool = False) -> Answer:
        answer = await asyncio.to_thread(perform, call)
        if answer.started:
            self._replies.in_the_background(self._point_to_card(asker, answer.started.id))
        elif not quietly:
            self._replies.soon(asker, answer.view)
        return answer

    async def _point_to_card(self, asker: Asker, loop_id: str) -> None:
        """The card is answer enough, unless it is late or somewhere else."""
        await asyncio.sleep(_WAIT_FOR_CARD_S)
        card = await asyncio.to_thread(self._engine.store.outbox.card, loop_id)
        if card and card.diverted_from:
            where = "Treadle cannot post here, so the card is in your DM with it."
        elif card and card.channel != current_origin().channel:
            where = "Its card is in the channel that you named."
        elif card and card.message is None:
            where = "Its card will follow."
        else:
            return
        await self._replies.privately(asker, sentence(f"Started loop `{loop_id}`. {where}"))
