from datetime import timedelta

import pytest

from tests.harness.processes import identity, is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_core.loop.events import Resume, Stop

STUBBORN = """
trap '' TERM
progress
setsid env -i /bin/sleep 999 & signal child $(identify $!)
signal agent
sleep 999
"""


def stop(world, loop):
    world.engine.control(loop.id, Stop(by="operator"))


async def test_stop_ends_an_agent_that_ignores_sigterm_and_its_detached_child(world):
    repo = world.project()
    world.agent(STUBBORN)
    async with world.driving():
        loop = world.start(check=CHECK)
        processes = [await world.signalled(name) for name in ("agent", "child")]

        stop(world, loop)

        loop = await world.at_rest(loop)
    assert not any(map(is_alive, processes))
    assert (loop.state.kind, loop.budget.ticks) == ("stopped", 1)
    assert loop.state.processes_ended >= 2
    assert repo.read(loop.branch, "work.txt") == "tick 1"


async def test_stop_wins_over_a_done_that_was_already_written(world):
    world.project()
    world.agent("signal agent; await go; fix; claim done")
    async with world.driving():
        loop = world.start(check=CHECK)
        await world.signalled("agent")
    world.release("go")
    await until((world.engine.workspace(loop.id).job(2) / "result.json").exists)

    stop(world, loop)

    loop = await world.drive(loop)
    assert (loop.state.kind, loop.is_verified) == ("stopped", False)


@pytest.mark.parametrize("stage", ["setup", "first check", "check", "proof"])
async def test_stop_works_at_every_stage_with_no_server(world, stage):
    world.project()
    world.agent("fix")
    hang = (
        f"{{ echo {identity()} > {world.traces}/pid; "
        f"mv {world.traces}/pid {world.traces}/hung; sleep 999; }}"
    )
    is_first_here = "[ $(wc -l < ~/runs) = 1 ]"
    options = {
        "setup": {"setup": hang, "check": CHECK},
        "first check": {"check": hang},
        "check": {"check": f"{CHECK} && {hang}"},
        "proof": {"check": f"echo >> ~/runs; {CHECK} && {{ ! {is_first_here} || {hang}; }}"},
    }
    async with world.driving():
        loop = world.start(**options[stage])
        process = await world.signalled("hung")

    stopped = await world.json("stop", loop.id)

    assert stopped["state"] == "stopped"
    assert not is_alive(process)


async def test_a_background_child_that_holds_the_pipe_does_not_hang_the_tick(world):
    world.project()
    world.agent("sleep 999 & signal child $(identify $!); fix")

    loop = await world.run(check=f"sleep 999 & {CHECK}")

    assert loop.is_verified
    assert not is_alive(await world.signalled("child"))


async def test_a_silent_agent_is_ended_on_time_and_the_loop_goes_on(world):
    repo = world.project()
    world.agent("progress; signal tick-$TICK; [ $TICK = 1 ] && sleep 999; fix")

    loop = await world.run(check=CHECK, tick_timeout=timedelta(seconds=1.5))

    assert (loop.state.kind, loop.budget.ticks) == ("done", 2)
    assert "tick 1" in repo.read(loop.branch, "work.txt")
    assert "ran out of time" in world.prompt(loop, 2)
    assert not is_alive(await world.signalled("tick-1"))


async def test_a_stopped_loop_resumes_with_its_work_and_notes(world):
    repo = world.project()
    world.agent('echo Halfway >> "$TREADLE_STATE_FILE"; progress; signal agent; await go; fix')
    async with world.driving():
        loop = world.start(check=CHECK)
        await world.signalled("agent")
        stop(world, loop)
        await world.at_rest(loop)
        world.release("go")

        world.engine.control(loop.id, Resume(by="operator"))

        loop = await world.at_rest(loop)
    assert loop.is_verified
    assert "Halfway" in world.prompt(loop, 2)
    assert repo.read(loop.branch, "work.txt") == "tick 1\ntick 2"


async def test_halt_interrupts_holds_refuses_and_survives_a_restart(world):
    repo = world.project()
    world.configure(limits={"max_running": 1})
    world.agent("""report '{"cost_usd": 0.5}'; progress; signal agent; await go; fix""")
    async with world.driving():
        running = world.start(check=CHECK)
        agent = await world.signalled("agent")
        queued = world.start(check=CHECK)

    halted = await world.json("halt")

    assert [(loop["state"], loop["reason"]) for loop in halted] == [("waiting", "halted")] * 2
    assert not is_alive(agent)
    assert repo.read(running.branch, "work.txt") == "tick 1"
    assert "halted" in (await world.cli("start", "another")).stderr
    assert (await world.cli("watch", running.id)).returncode == 3
    world.release("go")
    await world.cli("unhalt")
    running = await world.drive(running)
    assert (running.state.kind, running.budget.ticks, running.cost) == ("done", 1, 1)
    assert (await world.drive(queued)).state.kind == "done"
