"""Reactions that tell an operator what became of a reply: queued, and then read."""

from contextlib import suppress

from treadle_bot.slack.outbound.loop_outbox import LoopOutbox
from treadle_bot.slack.web import SlackRejected, Web

QUEUED, READ = "inbox_tray", "eyes"


class Receipts:
    def __init__(self, web: Web, outbox: LoopOutbox) -> None:
        self._web = web
        self._outbox = outbox

    async def update(self) -> None:
        for message in (await self._outbox.loop()).messages:
            due = READ if message.read_in_tick else QUEUED
            if message.source and self._outbox.card.receipts.get(message.source) != due:
                await self._give(message.source, due)

    async def _give(self, source: str, name: str) -> None:
        channel, _, ts = source.partition(":")
        with suppress(SlackRejected):
            await self._web.call(
                "reactions.add", lambda: False, channel=channel, timestamp=ts, name=name
            )
        await self._outbox.note(receipts={**self._outbox.card.receipts, source: name})
