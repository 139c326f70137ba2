"""Routines on a clock that the test sets."""

from datetime import datetime, timedelta

from tests.harness.waiting import until
from treadle_bot.commands.call import CommandCall
from treadle_bot.commands.dispatch import perform
from treadle_bot.commands.grammar import parse_chat
from treadle_bot.commands.routine_files import routine_files_of
from treadle_core.features.routines.scheduler import RoutineScheduler
from treadle_core.features.routines.store import RoutineStore
from treadle_core.origin import Origin, act_for


class RoutineClock:
    def __init__(self, world, start=None):
        self.world = world
        if start:
            self.now = datetime.fromisoformat(start)
            world.engine.store.clock = lambda: self.now
        self.restart()

    def restart(self):
        self.scheduler = RoutineScheduler(self.world.engine, routine_files_of(self.world.engine))

    def go(self, **span):
        self.now += timedelta(**span)
        self.scheduler.turn()

    async def run(self, name):
        """Run it now, see its loops come to rest, and let it report on them."""
        loops = self.type(f"routines run {name}").loops
        await self.settle()
        return [self.world.engine.find(loop.id) for loop in loops]

    async def settle(self):
        async with self.world.driving():
            await until(lambda: all(loop.is_at_rest for loop in self.world.engine.live()))
        self.scheduler.turn()

    def type(self, text):
        act_for(Origin(user="operator"))
        return perform(CommandCall(self.world.engine, parse_chat(text)))

    def runs(self, name):
        with self.world.engine.store.read() as store:
            return RoutineStore(store).last_runs(name, 10_000)[::-1]

    def news(self, kind):
        with self.world.engine.store.read() as store:
            return [
                one.news for one in RoutineStore(store).notices().values() if one.news.kind == kind
            ]

    def alarms(self):
        return [(news.routine, news.alarm.wire) for news in self.news("tripped")]

    def paused(self):
        return [one["name"] for one in self.type("routines list").data if one["paused"]]
