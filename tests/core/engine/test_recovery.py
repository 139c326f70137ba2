"""Whatever dies, no tick runs twice and nothing is lost."""

import asyncio
import os
import signal
import sqlite3
from contextlib import closing

import psutil
import pytest

from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_core.errors import StoreUnavailable
from treadle_core.jobs.folder import JobFolder
from treadle_core.store import sqlite

pytestmark = pytest.mark.slow

SLOW = """
report '{"cost_usd": 1}'; progress; echo "Note $TICK" >> "$TREADLE_STATE_FILE"
setsid sleep 999 & signal child-$TICK $(identify $!)
signal agent-$TICK; await go; fix
"""


@pytest.fixture
def repo(world):
    world.agent(SLOW)
    return world.project()


def tick_process(world, loop):
    jobs = world.engine.find(loop.id).jobs
    return psutil.Process(JobFolder(world.engine.workspace(loop.id).job(jobs)).started().pid)


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
async def test_a_restarted_server_takes_up_the_running_tick(world, repo, workspace, death):
    server = await workspace.spawn_server()
    loop = await workspace.start(f"fix it --check {CHECK}")
    agent = await world.signalled("agent-1")
    await workspace.card(loop)

    server.send_signal(death)
    await asyncio.to_thread(server.wait)

    assert is_alive(agent)
    assert server.returncode == (0 if death == signal.SIGTERM else -9)
    await workspace.spawn_server()
    world.release("go")
    loop = await workspace.settled(loop)
    assert (loop.is_verified, loop.cost, len(world.runs())) == (True, 1, 1)
    assert "Done" in workspace.card_now(loop).shown
    assert (len(workspace.slack.messages()), len(workspace.posts(loop))) == (1, 1)


async def test_a_result_that_arrives_while_nothing_drives_is_taken_in(world, repo):
    async with world.driving():
        loop = world.start(check=CHECK)
        agent = await world.signalled("agent-1")

    world.release("go")
    await until(lambda: not is_alive(agent))

    loop = await world.drive(loop)
    assert (loop.is_verified, loop.cost, len(world.runs())) == (True, 1, 1)


@pytest.mark.parametrize("with_its_keeper", [False, True])
async def test_when_the_tick_process_dies_its_agent_does_and_its_work_is_kept(
    world, repo, with_its_keeper
):
    async with world.driving():
        loop = world.start(check=CHECK, max_ticks=1)
        processes = [await world.signalled(name) for name in ("agent-1", "child-1")]
        worker = tick_process(world, loop)

        if with_its_keeper:
            worker.parent().kill()
        worker.kill()

        loop = await world.at_rest(loop)
    assert not any(map(is_alive, processes))
    assert (loop.last_tick.end.kind, loop.budget.ticks, loop.cost) == ("interrupted", 1, 1)
    assert repo.read(loop.branch, "work.txt") == "tick 1"
    assert "Note 1" in loop.notes.text
    assert len(world.runs()) == 1


async def test_an_agent_does_not_outlive_its_tick_process_even_with_no_server(world, repo):
    async with world.driving():
        loop = world.start(check=CHECK)
        processes = [await world.signalled(name) for name in ("agent-1", "child-1")]

    tick_process(world, loop).kill()

    assert await until(lambda: not any(map(is_alive, processes)))


async def test_a_loop_whose_tick_process_keeps_dying_fails(world, repo):
    async with world.driving():
        loop = world.start(check=CHECK)
        for tick in (1, 2, 3):
            await world.signalled(f"agent-{tick}")
            tick_process(world, loop).kill()

        loop = await world.at_rest(loop)
    assert (loop.state.kind, loop.reason, loop.budget.ticks) == ("failed", "interrupted", 3)


async def test_loops_go_on_when_the_process_that_forks_ticks_dies(world, repo):
    async with world.driving():
        loop = world.start(check=CHECK)
        await world.signalled("agent-1")
        fork_server = tick_process(world, loop).parent().parent()
        assert fork_server.ppid() == os.getpid()

        fork_server.kill()
        world.release("go")

        assert (await world.at_rest(loop)).is_verified


async def test_two_servers_and_a_terminal_never_run_a_tick_twice(world, workspace):
    world.project()
    world.agent("progress")
    loop = world.start(check=CHECK, max_ticks=5, channel=workspace.slack.general)

    watching = asyncio.create_task(world.cli("watch", loop.id))
    await workspace.spawn_server()
    await workspace.spawn_server()

    assert (await watching).returncode == 1
    await workspace.settled(loop)
    assert world.runs() == [f"{loop.id} {tick}" for tick in range(1, 6)]
    assert (len(workspace.slack.messages()), len(workspace.posts(loop))) == (1, 1)


async def test_a_locked_database_is_named_and_the_loop_goes_on_afterwards(
    world, repo, monkeypatch, caplog
):
    monkeypatch.setattr(sqlite, "_BUSY_TIMEOUT_S", 0.05)
    async with world.driving():
        loop = world.start(check=CHECK)
        await world.signalled("agent-1")

        with closing(sqlite3.connect(world.home / "treadle.db")) as intruder:
            intruder.execute("BEGIN IMMEDIATE")
            with pytest.raises(StoreUnavailable, match="Another program is holding it"):
                world.start(check=CHECK)
            world.release("go")
            await until(lambda: "Cannot go on for now" in caplog.text)

        loop = await world.at_rest(loop)
    assert (loop.is_verified, loop.cost, len(world.runs())) == (True, 1, 1)


async def test_a_tick_goes_on_from_the_vault_when_its_checkout_is_gone(world):
    repo = world.project()
    world.agent("progress; [ $TICK = 2 ] && [ -e ready ] && fix; true")
    loop = await world.run(check=CHECK, setup="touch ready", max_ticks=1)
    workspace = world.engine.workspace(loop.id)
    workspace.renew()

    await world.cli("resume", loop.id, "--max-ticks", "2")

    assert (await world.drive(loop)).is_verified
    assert repo.files(loop.branch) == {"app.txt", "work.txt"}


async def test_a_proved_loop_whose_handover_failed_needs_no_further_tick(world):
    world.agent("echo Findings > report.md; claim done")
    loop = world.start(max_ticks=1)
    blocker = world.engine.workspace(loop.id).handover
    blocker.parent.mkdir(parents=True)
    blocker.touch()
    assert (await world.drive(loop)).reason == "handover"

    blocker.unlink()

    assert (await world.json("resume", loop.id))["state"] == "done"
