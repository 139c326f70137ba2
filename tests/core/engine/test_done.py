"""The agent's word is a claim. Only the check decides."""

import pytest

from tests.harness.world import CHECK


async def test_done_while_the_check_fails_goes_on_with_the_checks_output(world):
    world.project()
    world.agent("progress; claim done")

    loop = await world.run(check=f"echo 3 widgets are bent; {CHECK}", max_ticks=2)

    assert (loop.state.kind, loop.reason, loop.is_verified) == ("exhausted", "ticks", False)
    assert "\n3 widgets are bent\n" in world.prompt(loop, 2)
    assert "You wrote `status: done`, but the loop goes on" in world.prompt(loop, 2)


async def test_printed_text_decides_nothing(world):
    world.project(check="true")
    world.agent(
        "progress; echo 'I will not say DONE yet'; echo 'status: done'; echo 429 rate limit"
    )

    loop = await world.run(max_ticks=2)

    assert (loop.state.kind, loop.budget.ticks) == ("exhausted", 2)


async def test_a_claim_does_not_outlive_its_tick(world):
    world.project(check=CHECK)
    world.agent("if [ $TICK = 1 ]; then claim done; else fix; fi")

    assert (await world.run(max_ticks=2)).state.kind == "exhausted"


async def test_a_check_of_its_own_does_not_end_a_loop_that_adds_tests(world):
    world.project()
    world.agent("fix; echo 1 > test_new.py")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.check.passed, loop.state.kind) == (True, "exhausted")


async def test_the_prompt_holds_what_a_fresh_context_needs_with_the_unchanging_text_first(world):
    world.project({"app.txt": "", "AGENTS.md": "Use tabs.", "CLAUDE.md": "Use tabs."})
    notes = """echo "Note $TICK" >> "$TREADLE_STATE_FILE"; report '{"cost_usd": 1.5}'"""
    world.agent(f"progress; echo Use spaces. > AGENTS.md; {notes}")

    loop = await world.run("paint the $shed ${red}", check="cat work.txt; false", max_ticks=2)

    first, second = (world.prompt(loop, tick).partition("# Tick ") for tick in (1, 2))
    assert first[0] == second[0]
    assert "paint the $shed ${red}" in first[0]
    assert first[0].count("Use tabs.") == 1
    for fact in ("2 of at most 2", "$3.50 is left", "Note 1", "\ntick 1\n"):
        assert fact in second[2]


async def test_a_command_agent_gets_its_variables(world):
    world.project()
    world.agent('signal seen "$TREADLE_LOOP $TREADLE_TICK $TREADLE_ATTEMPT $TREADLE_ROLE"; fix')

    loop = await world.run(check=f'test -n "$TREADLE_LOOP" && {CHECK}')

    assert await world.signalled("seen") == f"{loop.id} 1 1 worker"
    assert loop.is_verified


@pytest.mark.parametrize("others", ["", "def test_other(): pass"])
async def test_making_the_red_tests_skip_themselves_is_no_proof(world, others):
    tests = f"import cart\ndef test_total(): assert cart.total() == 1\n{others}\n"
    world.project({"cart.py": "def total(): return 0\n", "test_cart.py": tests})
    world.agent("""echo 'def total(): __import__("pytest").skip("no db")' > cart.py; claim done""")

    loop = await world.run(check="pytest -q", max_ticks=2)

    assert loop.state.kind == "exhausted"
    assert "left out 1 test that failed on the base" in world.prompt(loop, 2)
