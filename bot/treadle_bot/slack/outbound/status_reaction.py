"""The reaction that shows a loop's state on the message that started it."""

from contextlib import suppress

from treadle_bot.slack.outbound.card_keeper import CardKeeper
from treadle_bot.slack.outbound.loop_outbox import LoopOutbox
from treadle_bot.slack.web import SlackRejected, Web
from treadle_bot.views.hooks import HOURGLASS
from treadle_bot.views.status import status_of


class StatusReaction:
    def __init__(self, web: Web, outbox: LoopOutbox, cards: CardKeeper) -> None:
        self._web = web
        self._outbox = outbox
        self._cards = cards

    async def update(self) -> None:
        outbox = self._outbox
        await self._cards.place()
        if outbox.card.mark is None and not outbox.is_urgent():
            await self._add(HOURGLASS.name)
        wanted = status_of(await outbox.loop()).icon.name
        if outbox.card.mark != wanted:
            await self._add(wanted)
        for old in set(outbox.card.marks) - {wanted}:
            await self._react("reactions.remove", old)
            await outbox.note(marks=tuple(mark for mark in outbox.card.marks if mark != old))

    async def _add(self, name: str) -> None:
        # Noted first, so that it is taken off later even if the answer never comes.
        await self._outbox.note(marks=tuple({*self._outbox.card.marks, name}))
        await self._react("reactions.add", name)
        await self._outbox.note(mark=name)

    async def _react(self, method: str, name: str) -> None:
        origin, card = self._outbox.origin, await self._cards.place()
        channel = origin.channel if origin.message else card.channel
        # It is there already, or gone already, or the message is.
        with suppress(SlackRejected):
            await self._web.call(
                method,
                self._outbox.is_urgent,
                channel=channel,
                timestamp=origin.message or card.message,
                name=name,
            )
