"""A loop that is blocked, stuck or out of money spends nothing more."""

import asyncio

import pytest

from tests.harness.world import CHECK
from treadle_core.loop.events import Resume, Say


@pytest.fixture(autouse=True)
def _project(world):
    world.project(check=CHECK)


def costing(usd):
    return f"""report '{{"cost_usd": {usd}}}'"""


async def test_an_agent_that_reports_no_cost_shows_unknown(world):
    world.agent("fix; claim done")

    loop = await world.run()

    assert (await world.json("status", loop.id))["cost_usd"] is None
    shown = (await world.cli("status", loop.id)).stdout
    assert "unknown" in shown
    assert "$0" not in shown


@pytest.mark.parametrize("report", ['{"cost_usd": -1}', '{"cost_usd": NaN}', "{cost", "[1]"])
async def test_a_result_file_that_cannot_be_read_fails_the_tick(world, report):
    world.agent(f"progress; report '{report}'")

    loop = await world.run(max_ticks=1)

    assert (loop.last_tick.end.kind, loop.budget.ticks) == ("crashed", 1)
    assert "Its result file" in loop.last_tick.output


async def test_an_oversized_result_file_is_refused(world):
    world.agent('progress; truncate -s 1G "$TREADLE_RESULT_FILE"')

    loop = await world.run(max_ticks=1)

    assert loop.last_tick.end.kind == "crashed"
    assert "larger than 1 MB" in loop.last_tick.output


async def test_a_question_is_asked_once_and_its_answer_wakes_the_loop(world):
    world.agent("if [ $TICK = 1 ]; then ask 'Which colour?'; else fix; claim done; fi")
    loop = await world.run()
    assert ((await world.drive(loop)).reason, len(world.runs())) == ("question", 1)
    assert loop.state.reason.text == "Which colour?"

    world.engine.control(loop.id, Say(by="operator", text="Blue, please"))

    loop = await world.drive(loop)
    assert (loop.state.kind, loop.messages[0].read_in_tick) == ("done", 2)
    assert "Blue, please" in world.prompt(loop, 2)
    assert "Which colour?" in world.prompt(loop, 2)


async def test_ticks_that_only_repeat_a_note_make_no_commit_and_stall_the_loop(world):
    world.agent('echo "Still waiting." >> "$TREADLE_STATE_FILE"')

    loop = await world.run()

    assert (loop.reason, loop.budget.ticks) == ("stalled", 3)
    assert loop.checkpoint.commit == loop.baseline.start.commit


async def test_three_failed_ticks_in_a_row_fail_the_loop_with_the_output(world):
    world.agent('progress; echo "Broke in $TICK" >&2; exit 7')

    loop = await world.run()

    assert (loop.reason, loop.budget.ticks, loop.state.output) == ("agent", 3, "Broke in 3")


async def test_a_rate_limit_parks_every_loop_of_that_agent_and_uses_no_tick(world):
    world.agent("fix; claim done", name="other")
    limited = """report '{"retry_after_s": 3600, "cost_usd": 0.5}'; progress; exit 1"""
    world.agent(f"[ -e $TRACES/lifted ] || {{ {limited}; }}; fix; claim done")

    first, second, other = await world.run(), await world.run(), await world.run(agent="other")

    assert (first.reason, first.budget.ticks, first.cost) == ("rate_limit", 0, 0.5)
    assert first.checkpoint.stat.files == 1
    assert (second.reason, second.wakes_at) == ("rate_limit", first.wakes_at)
    assert (other.state.kind, len(world.runs())) == ("done", 2)
    world.release("lifted")
    world.engine.control(first.id, Resume(by="operator"))
    assert [(await world.drive(loop)).state.kind for loop in (first, second)] == ["done"] * 2


async def test_run_sits_out_a_rate_limit(world):
    limited = """signal once; report '{"retry_after_s": 1}'; exit 1"""
    world.agent(f"[ -e $TRACES/once ] || {{ {limited}; }}; fix; claim done")

    loop = await world.json("run", "fix it", "--max-ticks", "1")

    assert (loop["state"], loop["ticks"], len(world.runs())) == ("done", 1, 2)


async def test_the_daily_limit_holds_across_loops_until_it_is_raised(world):
    world.configure(limits={"daily_cost": 3})
    world.agent(f"{costing(1)}; progress; [ $TICK = 2 ] && fix && claim done; true")
    assert (await world.run()).state.kind == "done"

    second, third = await world.run(), await world.run()

    assert [(loop.reason, loop.cost) for loop in (second, third)] == [("budget", 1), ("budget", 0)]
    async with world.driving():
        world.configure(limits={"daily_cost": 30})
        for loop in (second, third):
            assert (await world.until(loop, lambda now: now.has_ended)).state.kind == "done"


@pytest.mark.parametrize("table", ["limits", "project"])
async def test_loops_beyond_max_running_queue_and_take_turns(world, table):
    one = {"max_running": 1}
    world.configure(**{"limits": one} if table == "limits" else {"projects": {"shop": one}})
    world.agent("mkdir $TRACES/slot || signal clash; progress; sleep 0.1; rmdir $TRACES/slot")
    loops = [world.start(max_ticks=3) for _ in range(3)]

    async with world.driving():
        await asyncio.gather(*map(world.at_rest, loops))

    assert world.runs() == [f"{loop.id} {tick}" for tick in (1, 2, 3) for loop in loops]
    assert not (world.traces / "clash").exists()


async def test_a_loop_that_nobody_drives_does_not_block_a_terminals_own(world):
    world.configure(limits={"max_running": 1})
    world.agent("fix; claim done")
    forgotten = world.start()

    assert (await world.json("run", "fix it"))["state"] == "done"
    assert world.engine.find(forgotten.id).state.kind == "queued"


async def test_a_tick_that_no_day_can_afford_asks_for_a_person(world):
    world.configure(limits={"daily_cost": 3})
    world.agent(f"progress; {costing(4)}")

    loop = await world.run(max_cost=20)

    assert (loop.reason, loop.needs_a_person, loop.budget.ticks) == ("budget", True, 1)
    assert "raise limits.daily_cost" in (await world.cli("status", loop.id)).stdout


async def test_a_tick_that_its_terminal_has_left_keeps_its_slot(world):
    world.configure(limits={"max_running": 1})
    world.agent("signal agent; await go; fix; claim done")
    first, second = world.start(), world.start()
    async with world.engine.driving([first.id]):
        await world.signalled("agent")

    async with world.engine.driving([second.id]):
        await asyncio.sleep(0.5)
        assert world.engine.find(second.id).state.kind == "queued"
        world.release("go")
        assert (await world.at_rest(second)).is_verified
