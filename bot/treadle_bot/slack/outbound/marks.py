"""The reaction that shows a loop's state on the message that started it."""

from contextlib import suppress

from treadle_bot.slack.outbound.card_keeper import CardKeeper
from treadle_bot.slack.outbound.ledger import Ledger
from treadle_bot.slack.web import Declined, Web
from treadle_bot.views.standing import HOURGLASS, standing


class Marks:
    def __init__(self, web: Web, ledger: Ledger, cards: CardKeeper) -> None:
        self._web = web
        self._ledger = ledger
        self._cards = cards

    async def update(self) -> None:
        ledger = self._ledger
        await self._cards.place()
        if ledger.card.mark is None and not ledger.is_urgent():
            await self._add(HOURGLASS.name)
        wanted = standing(await ledger.loop()).icon.name
        if ledger.card.mark != wanted:
            await self._add(wanted)
        for old in set(ledger.card.marks) - {wanted}:
            await self._react("reactions.remove", old)
            await ledger.note(marks=tuple(mark for mark in ledger.card.marks if mark != old))

    async def _add(self, name: str) -> None:
        # Noted first, so that it is taken off later even if the answer never comes.
        await self._ledger.note(marks=tuple({*self._ledger.card.marks, name}))
        await self._react("reactions.add", name)
        await self._ledger.note(mark=name)

    async def _react(self, method: str, name: str) -> None:
        origin, card = self._ledger.origin, await self._cards.place()
        channel = origin.channel if origin.message else card.channel
        # It is there already, or gone already, or the message is.
        with suppress(Declined):
            await self._web.call(
                method,
                self._ledger.is_urgent,
                channel=channel,
                timestamp=origin.message or card.message,
                name=name,
            )
