"""Rewind and fork take code and notes back together, and destroy nothing."""

import pytest

from tests.harness.processes import is_alive
from tests.harness.world import CHECK

WORK = 'progress; echo "Note $TICK" >> "$TREADLE_STATE_FILE"'


@pytest.fixture
def repo(world):
    return world.project(check=CHECK)


async def test_a_rewound_loop_pauses_and_goes_on_from_the_earlier_code_and_notes(world, repo):
    world.agent(f"{WORK}; [ $TICK = 3 ] && ask Why; [ $TICK = 4 ] && fix && claim done; true")
    loop = await world.run()

    rewound = await world.json("rewind", loop.id, "1")

    assert (rewound["state"], rewound["ticks"]) == ("paused", 3)
    assert repo.read(loop.branch, "work.txt") == "tick 1"
    assert repo.git("rev-parse", f"{loop.branch}^") == loop.base
    await world.cli("resume", loop.id)
    loop = await world.drive(loop)
    assert (loop.is_verified, repo.read(loop.branch, "work.txt")) == (True, "tick 1\ntick 4")
    assert "Note 1" in world.prompt(loop, 4)
    assert "Note 2" not in world.prompt(loop, 4)
    assert "back to after tick 1" in world.prompt(loop, 4)


async def test_a_rewind_can_be_undone_and_takes_away_a_done(world, repo):
    world.agent(f"{WORK}; [ $TICK = 2 ] && fix && claim done; true")
    loop = await world.run()

    back = await world.json("rewind", loop.id, "0")
    assert (back["verified"], repo.files(loop.branch)) == (False, {"app.txt"})
    forward = await world.json("rewind", loop.id, "2")

    assert (forward["state"], repo.read(loop.branch, "app.txt")) == ("paused", "fixed")
    assert "status: in-progress" in world.engine.find(loop.id).notes.text
    assert "ticks 0 (its start) to 2" in (await world.cli("rewind", loop.id, "3")).stderr


async def test_a_running_loop_is_cut_short_rewound_and_goes_on(world, repo):
    hang = "[ $TICK = 2 ] && signal agent && await never"
    world.agent(f"{WORK}; {hang}; [ $TICK = 3 ] && fix && claim done; true")
    async with world.driving():
        loop = world.start()
        agent = await world.signalled("agent")

        await world.cli("rewind", loop.id, "0")

        loop = await world.at_rest(loop)
    assert not is_alive(agent)
    assert (loop.is_verified, repo.read(loop.branch, "work.txt")) == (True, "tick 3")
    await world.cli("rewind", loop.id, "2")
    assert repo.read(loop.branch, "work.txt") == "tick 1\ntick 2"


async def test_a_fork_goes_on_from_a_tick_with_its_own_budget_and_branch(world, repo):
    world.agent(f"{WORK}; [ -e $TRACES/forked ] && [ -e ready ] && fix && claim done; true")
    source = await world.run(max_ticks=3, setup="touch ready")
    world.release("forked")

    forked = await world.json("fork", source.id, "2", "--max-ticks", "1")

    fork = await world.drive(forked["id"])
    assert (fork.is_verified, fork.budget.ticks, fork.budget.max_ticks) == (True, 1, 1)
    assert repo.read(fork.branch, "work.txt") == "tick 1\ntick 2\ntick 1"
    assert "Note 2" in world.prompt(fork, 1)
    assert "Note 3" not in world.prompt(fork, 1)
    assert world.engine.find(source.id) == source


async def test_a_rewind_takes_the_trend_back_and_a_fork_starts_from_there(world):
    world.project({"left": "3"})
    world.agent("echo $(echo 1 0 2 | cut -d' ' -f$TICK) > left")
    check = 'echo "$(cat left) failed, 1 passed in 0.01s"; false'
    loop = await world.run(check=check, max_ticks=3)
    assert loop.trend == (3, 1, 0, 2)

    await world.cli("rewind", loop.id, "1")
    forked = await world.json("fork", loop.id, "--max-ticks", "1")

    assert world.engine.find(loop.id).trend == (3, 1)
    assert f"fork of {loop.id} at tick 1" in (await world.cli("status", forked["id"])).stdout
    assert (await world.drive(forked["id"])).trend == (3, 1, 1)


async def test_a_rewind_forgets_the_findings_on_the_code_that_is_gone(world, repo):
    world.agent(
        "[ $TICK = 1 ] && fix; [ $TICK = 2 ] && ask Why; true", reviewer="object revise Odd"
    )
    loop = await world.run(check=CHECK, review="light", max_ticks=3)
    assert "Odd" in world.prompt(loop, 2)

    await world.cli("rewind", loop.id, "0")
    await world.cli("resume", loop.id)
    await world.drive(loop)

    assert "Odd" not in world.prompt(loop, 3)
