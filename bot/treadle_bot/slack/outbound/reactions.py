"""The reactions that show a loop's state, and what became of each reply to it."""

from contextlib import suppress

from treadle_bot.slack.web import SlackRejected, Web
from treadle_bot.views.hooks import HOURGLASS
from treadle_bot.views.status import status_of
from treadle_core.loop.notes import Message
from .card_keeper import CardKeeper
from .loop_outbox import LoopOutbox

QUEUED, READ = "inbox_tray", "eyes"


class Reactions:
    def __init__(self, web: Web, outbox: LoopOutbox, cards: CardKeeper) -> None:
        self._web = web
        self._outbox = outbox
        self._cards = cards
        self._ticks_seen: int | None = None
        self._messages_seen = 0

    async def show_status(self) -> None:
        """The loop's state, on the message that started it."""
        outbox = self._outbox
        await self._cards.place()
        if outbox.card.mark is None and outbox.origin.message:
            # It was put there as soon as the message came.
            await outbox.note(marks=tuple({*outbox.card.marks, HOURGLASS.name}))
        elif outbox.card.mark is None and not outbox.is_urgent():
            await self._add_status(HOURGLASS.name)
        wanted = status_of(await outbox.loop()).icon.name
        if outbox.card.mark != wanted:
            await self._add_status(wanted)
        for old in set(outbox.card.marks) - {wanted}:
            await self._change_status("reactions.remove", old)
            await outbox.note(marks=tuple(mark for mark in outbox.card.marks if mark != old))

    async def show_receipts(self) -> None:
        """What became of each reply from an operator: queued, and then read."""
        loop = await self._outbox.loop()
        messages = loop.messages
        # Earlier ones are owed a receipt only after a tick, or if many have come at once.
        has_a_gap = loop.messages_ever - self._messages_seen > len(messages)
        if loop.left_out.messages and (has_a_gap or loop.budget.ticks != self._ticks_seen):
            messages = await self._outbox.all_messages()
        for message in filter(self._is_owed, messages):
            assert message.source
            await self._give_receipt(message.source, _receipt_for(message))
        self._ticks_seen, self._messages_seen = loop.budget.ticks, loop.messages_ever

    def _is_owed(self, message: Message) -> bool:
        receipts = self._outbox.card.receipts
        return bool(message.source) and receipts.get(message.source or "") != _receipt_for(message)

    async def _give_receipt(self, source: str, name: str) -> None:
        channel, _, ts = source.partition(":")
        changes = [("reactions.add", name)]
        changes += [("reactions.remove", QUEUED)] if source in self._outbox.card.receipts else []
        for method, emoji in changes:
            with suppress(SlackRejected):
                await self._web.call(
                    method, lambda: False, channel=channel, timestamp=ts, name=emoji
                )
        await self._outbox.note(receipts={**self._outbox.card.receipts, source: name})

    async def _add_status(self, name: str) -> None:
        # Noted first, so that it is taken off later even if the answer never comes.
        await self._outbox.note(marks=tuple({*self._outbox.card.marks, name}))
        await self._change_status("reactions.add", name)
        await self._outbox.note(mark=name)

    async def _change_status(self, method: str, name: str) -> None:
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


def _receipt_for(message: Message) -> str:
    return QUEUED if message.read_in_tick is None else READ
