"""An error in a rule ends the loops that it concerns, and hangs none."""

import pytest

from tests.harness.random_loops import RandomLoops
from tests.harness.world import CHECK
from treadle_core.features.race import referee
from treadle_core.loop import after_job
from treadle_core.loop.events import Resume


def broken(*_):
    raise LookupError


def test_a_misspelt_field_is_an_error():
    with pytest.raises(TypeError, match="no field will_puase"):
        RandomLoops(0).loop().but(will_puase=True)


async def test_the_loop_fails_with_its_work_and_spend_and_can_be_resumed(world, monkeypatch):
    world.project()
    world.agent("""fix; report '{"cost_usd": 0.5}'""")
    with monkeypatch.context() as patch:
        patch.setattr(after_job, "_after_tick", broken)
        loop = await world.run(check=CHECK)

    assert (loop.reason, loop.cost, loop.has_a_change) == ("internal", 0.5, True)
    assert "LookupError" in loop.state.output
    assert (await world.drive(world.engine.control(loop.id, Resume(by="operator")))).is_verified


async def test_a_race_whose_referee_fails_ends_with_all_of_its_attempts(world, monkeypatch):
    world.project()
    world.agent("[ $TREADLE_ATTEMPT = 1 ] && fix || await never")
    monkeypatch.setattr(referee, "_has_delivered", lambda one: one.has_ended and broken())

    async with world.driving():
        race = await world.at_rest(world.start(check=CHECK, race=2))
        other = await world.at_rest(f"{race.id}-2")

    assert (race.reason, other.phase) == ("internal", "stopped")
