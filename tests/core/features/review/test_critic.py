import pytest

from tests.harness.world import CHECK

ADVISE = """report '{"advice": "Try the other door", "cost_usd": 0.25}'"""


@pytest.fixture(autouse=True)
def repo(world):
    return world.project(check=CHECK)


async def test_advice_goes_to_the_next_tick_and_the_thread_but_not_at_the_end(world, repo, chat):
    world.agent(
        'progress; echo My notes >> "$TREADLE_STATE_FILE"', critic=f"touch graffiti; {ADVISE}"
    )

    loop = await chat.settled(await chat.start("fix it --critique-every 2 --max-ticks 4"))

    [brief] = world.briefs("critic")
    for fact in ("fix it", "My notes", "+tick 2", "exited with 1, exited with 1, exited with 1"):
        assert fact in brief
    assert ["other door" in world.prompt(loop, tick) for tick in (2, 3, 4)] == [False, True, False]
    assert "Try the other door" in chat.posts(loop)[0].shown
    assert (loop.cost, repo.files(loop.branch)) == (0.25, {"app.txt", "work.txt"})


@pytest.mark.parametrize(("critic", "ticks"), [(ADVISE, 4), ("echo Hmm", 3), ("exit 1", 3)])
async def test_a_critic_looks_once_before_a_stall_and_its_advice_earns_one_tick(
    world, critic, ticks
):
    world.agent("true", critic=critic)

    loop = await world.run()

    assert (loop.reason, loop.budget.ticks, len(world.briefs("critic"))) == ("stalled", ticks, 1)


async def test_a_critic_may_call_for_the_operator(world):
    world.agent("progress", critic="""report '{"question": "Is this goal possible?"}'""")

    loop = await world.run(critique_every=1)

    assert (loop.state.reason.text, loop.budget.ticks) == ("Is this goal possible?", 1)


async def test_a_failing_critic_never_harms_the_loop(world):
    world.agent("progress; [ $TICK = 5 ] && fix && claim done; true", critic="report junk; exit 9")

    loop = await world.run(critique_every=1)

    assert (loop.is_verified, loop.budget.ticks, len(world.briefs("critic"))) == (True, 5, 4)
