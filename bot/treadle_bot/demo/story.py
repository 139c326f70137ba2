"""What the demo's operator does: ask a question, ask for work, and start the plan."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from treadle_bot.views.history import job_line
from treadle_core.engine.engine import Engine
from treadle_core.features.assistant.state import AwaitingAgreement
from treadle_core.loop.model import Loop
from . import script
from .slack_server.protocol import OPERATOR
from .slack_server.server import LocalSlack
from .slack_server.workspace import GENERAL

_TIME_TO_READ_S = 6


async def tell_the_story(
    engine: Engine, slack: LocalSlack, remark: Callable[[str], None], *, is_slow: bool
) -> Loop:
    story = _Story(engine, slack, remark)
    root = await story.say(script.QUESTION, None)
    await story.follow(root)
    await asyncio.sleep(_TIME_TO_READ_S * is_slow)
    wish = await story.say(script.WISH, root)
    if (await story.follow(wish)).waits_for(AwaitingAgreement):
        await asyncio.sleep(2 * _TIME_TO_READ_S * is_slow)
        await story.press_start(wish)
    return await story.follow(wish)


class _Story:
    def __init__(self, engine: Engine, slack: LocalSlack, remark: Callable[[str], None]) -> None:
        self._engine = engine
        self._slack = slack
        self._remark = remark
        self._jobs_told: dict[str, int] = {}

    async def say(self, text: str, thread: str | None) -> str:
        self._remark(f"> {text}")
        actions = self._slack.user_actions
        return (await actions.say(actions.encode(text), OPERATOR, GENERAL, thread, {})).ts

    async def follow(self, message: str) -> Loop:
        """The loop that this message began, until it is at rest and Slack has heard of that."""
        with self._engine.store.changes() as changes:
            while True:
                if loop := self._loop_of(message):
                    for record in self._engine.history(loop, self._jobs_told.get(loop.id, 0)):
                        self._jobs_told[loop.id] = record.finished.job
                        self._remark(job_line(record, loop) or "Branch saved")
                    if loop.is_at_rest and not self._engine.store.outbox.posts(loop.id):
                        return loop
                await changes.wait(0.2)

    async def press_start(self, message: str) -> None:
        """Unless the person who is watching has pressed something already."""
        loop = self._loop_of(message)
        card = loop and self._engine.store.outbox.card(loop.id)
        if loop and loop.waits_for(AwaitingAgreement) and card and card.open_posts:
            post = self._slack.workspace.existing(GENERAL, card.open_posts[-1].message)
            await self._slack.interactions.click(post, "approve", None, OPERATOR)
            with suppress(TimeoutError), self._engine.store.changes() as changes:
                async with asyncio.timeout(_TIME_TO_READ_S):
                    while self._engine.find(loop.id).turn == loop.turn:
                        await changes.wait(0.2)

    def _loop_of(self, message: str) -> Loop | None:
        with self._engine.store.read() as store:
            return store.heard_by(f"{GENERAL}:{message}")
