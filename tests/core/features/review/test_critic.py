import pytest

from tests.harness.world import CHECK
from treadle_core.features.review.state import Advised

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
    for fact in ("fix it", "My notes", "+tick 2", ", ".join(["failed with exit status 1"] * 3)):
        assert fact in brief
    assert ["other door" in world.prompt(loop, tick) for tick in (2, 3, 4)] == [False, True, False]
    assert "Try the other door" in chat.posts(loop)[0].shown
    assert (loop.cost, repo.files(loop.branch)) == (0.25, {"app.txt", "work.txt"})


async def test_a_critic_may_write_advice_print_it_fail_or_ask(world):
    ask = """report '{"question": "Is this goal possible?"}'"""
    critic = f"""case $RUN in
        1) {ADVISE};;
        2) echo Hmm;;
        3) exit 1;;
        4) report junk; exit 9;;
        5) {ask};;
    esac"""
    world.agent("progress", critic=critic)

    loop = await world.run(critique_every=1)

    outcomes = [one.finished.outcome for one in world.engine.history(loop)]
    advice = [one.advice for one in outcomes if isinstance(one, Advised)]
    assert [(one.text, one.is_explicit) for one in advice[:4]] == [
        ("Try the other door", True),
        ("Hmm", False),
        ("", False),
        ("", False),
    ]
    assert (loop.state.reason.text, loop.budget.ticks) == ("Is this goal possible?", 5)
