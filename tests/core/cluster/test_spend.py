"""The real Claude Code on a worker, whose every request the store knows of first."""

import pytest

from tests.harness.postgres import Wire
from tests.harness.waiting import until
from tests.harness.workers import Farm
from tests.harness.world import CHECK
from treadle_bot.demo.scripted_model import Reply, ScriptedModel, bash, by_tick

pytestmark = pytest.mark.on("postgres")


@pytest.mark.parametrize("heir", ["a", "b"], ids=["the same worker", "another"])
async def test_a_request_in_flight_is_charged_as_an_estimate(world, heir):
    world.project()
    async with ScriptedModel(by_tick([[Reply("Thinking", hangs=True)]])) as model:
        world.use_model(model)
        farm = Farm(world)
        await farm.start("a")
        loop = world.start(check=CHECK, max_ticks=1)
        running = await world.until(
            loop, lambda now: model.requests and now.state.progress.in_flight
        )
        farm.kill("a")
        await farm.start(heir)
        loop = await world.at_rest(loop)

    assert loop.cost >= running.state.progress.in_flight > 0.05
    assert (loop.budget.ticks, loop.budget.has_gaps) == (1, False)


async def test_a_worker_that_is_cut_off_asks_the_model_nothing_more(world, postgres):
    world.project()
    wait = bash(f"touch {world.traces}/at; until [ -e {world.traces}/go ]; do sleep .05; done")
    async with ScriptedModel(by_tick([[wait, bash("echo fixed > app.txt")]])) as model:
        world.use_model(model)
        farm = Farm(world)
        with Wire(postgres, world.env["TREADLE_DATABASE_URL"]) as wire:
            await farm.start("far", TREADLE_DATABASE_URL=wire.url)
            loop = world.start(check=CHECK, max_ticks=1)
            await until((world.traces / "at").exists)
            await farm.start("near")
            wire.cut()
            asked = len(model.requests)
            world.release("go")
            loop = await world.at_rest(loop)

    assert (len(model.requests), loop.phase) == (asked, "exhausted")
