"""A whole Treadle in one process: the engine, the routines, and Slack beside them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from treadle_bot.commands.routine_files import routine_files_of
from treadle_bot.slack.app import Installation, serve_slack
from treadle_core.admin.upkeep import Upkeep
from treadle_core.engine.engine import Engine
from treadle_core.features.routines.scheduler import RoutineScheduler


@asynccontextmanager
async def serving(engine: Engine, installation: Installation) -> AsyncIterator[None]:
    """Enters once Slack is connected. Loops run from the first moment, whether it is or not."""
    connected = asyncio.Event()
    async with engine.driving(), asyncio.TaskGroup() as tasks:
        routines = tasks.create_task(
            engine.lead("crew", RoutineScheduler(engine, routine_files_of(engine)).run)
        )
        slack = tasks.create_task(serve_slack(engine, installation, connected.set))
        upkeep = tasks.create_task(Upkeep(engine).run())
        await connected.wait()
        yield
        for task in (slack, routines, upkeep):
            task.cancel()
