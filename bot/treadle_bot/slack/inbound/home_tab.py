"""Publishes App Home, and keeps it fresh for those who have just looked."""

import asyncio
import logging
import time
from dataclasses import replace

from treadle_bot.commands.routine_files import read_routine_files
from treadle_bot.slack.blocks import Drawing
from treadle_bot.slack.web import Json, SlackRejected, TryLater, Web
from treadle_bot.views.home import FOR_OUTSIDERS, ROWS, home, with_a_way_back, workers
from treadle_bot.views.learning import at_home
from treadle_bot.views.parts import View
from treadle_core.engine.engine import Engine
from treadle_core.errors import StoreUnavailable
from treadle_core.features.learning.store import Lessons
from treadle_core.features.routines import digest
from treadle_core.units import midnight
from .operators import Operators

log = logging.getLogger(__name__)

# Slack does not say when someone leaves the tab.
_WATCHED_S = 600
_REFRESH_S = 4


class HomeTab:
    def __init__(self, engine: Engine, web: Web, operators: Operators, url: str) -> None:
        self._url = url
        self._engine = engine
        self._web = web
        self._operators = operators
        self._watchers: dict[str, tuple[float, list[Json]]] = {}
        self._publishing = asyncio.Lock()
        self._answers: dict[str, View] = {}

    async def show(self, user: str, answer: View | None = None) -> None:
        """The answer to a button stands in for the loops, until the next press or visit."""
        self._answers.pop(user, None)
        self._answers |= {user: answer} if answer else {}
        self._watchers[user] = (time.monotonic(), [])
        await self._publish(user)

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(max(0.1, _REFRESH_S / self._web.limiter.speed))
            for user, (opened_at, _) in [*self._watchers.items()]:
                if time.monotonic() - opened_at > _WATCHED_S:
                    del self._watchers[user]
                else:
                    await self._publish(user)

    async def _publish(self, user: str) -> None:
        """One at a time, or an older drawing could arrive last."""
        try:
            is_operator = await self._operators.include(user)
            async with self._publishing:
                blocks = await asyncio.to_thread(self._blocks, user, is_operator=is_operator)
                opened_at, shown = self._watchers.get(user, (0, []))
                if blocks != shown:
                    view = {"type": "home", "blocks": blocks}
                    await self._web.call("views.publish", user_id=user, view=view)
                    self._watchers[user] = (self._watchers.get(user, (opened_at,))[0], blocks)
        except (SlackRejected, TryLater, StoreUnavailable) as failure:
            log.warning("App Home is out of date: %s", failure)

    def _blocks(self, user: str, *, is_operator: bool) -> list[Json]:
        engine, settings, view = self._engine, self._engine.settings.last_good(), FOR_OUTSIDERS
        if is_operator and (answer := self._answers.get(user)):
            view = with_a_way_back(answer)
        elif is_operator:
            with engine.store.read() as store:
                now, limit = engine.store.clock(), settings.config.limits.daily_cost
                today = digest.day_of(store, midnight(now, "UTC"), midnight(now, "UTC", 1))
                today = today.but(spent=engine.spent_today(store))
                concerns = [*digest.current_alarms(store, read_routine_files(settings), now)]
                live, ended = store.live(), store.last_ended(3 * ROWS)
                lessons = Lessons(store).at(None, "lesson", "rule", "guard")
            # Failed questions and cancelled plans must not crowd out results.
            ended = sorted(ended, key=lambda loop: loop.traits.is_proposed)[:ROWS]
            live, ended = ([*map(settings.mask.model, loops)] for loops in (live, ended))
            links = self._links([loop.id for loop in (*live, *ended)])
            view = home(
                live, ended, concerns, today, limit, is_halted=engine.is_halted, links=links
            )
            machines = workers(found) if (found := engine.workers()) or engine.lacks_workers else ()
            view = replace(view, parts=(*view.parts, *machines, *at_home(lessons, now)))
        return list(Drawing(settings.mask).message(view)["blocks"])

    def _links(self, loop_ids: list[str]) -> dict[str, str]:
        cards = self._engine.store.outbox.cards_of(loop_ids)
        return {
            loop_id: f"{self._url}archives/{card.channel}/p{card.message.replace('.', '')}"
            f"?thread_ts={card.root}&cid={card.channel}"
            for loop_id, card in cards.items()
            if card.message
        }
