import os
import stat
import subprocess
import tarfile
from decimal import Decimal
from pathlib import Path

import psutil
import pytest

from tests.harness.processes import is_alive
from tests.harness.waiting import until
from tests.harness.world import CHECK, World, ticks
from treadle_core.jobs.daily_spend import DailySpend
from treadle_core.jobs.folder import JobFolder
from treadle_core.loop.events import Resume, Say, Stop


@pytest.fixture
async def restored(tmp_path):
    world = World(tmp_path)
    yield world
    await world.close()


async def back_up_into(restored, world):
    archive = (await world.json("backup"))["path"]
    subprocess.run(["tar", "-xzf", archive, "-C", restored.home], check=True)


async def test_running_waiting_and_ended_loops_all_go_on_after_a_restore(world, restored):
    repo = world.project()
    world.agent("""
        report '{"cost_usd": 0.25}'
        case $TICK-$(grep -o 'goal-[a-z]*' $TRACES/prompt-$TREADLE_LOOP-$TICK | head -1) in
            1-goal-waits) progress; ask Which? ;;
            1-*) progress ;;
            2-goal-runs) signal busy; await never ;;
            *) fix; claim done ;;
        esac
    """)
    ended = await world.run("goal-ends", check=CHECK, max_ticks=1)
    waiting = await world.run("goal-waits", check=CHECK)
    running = world.start("goal-runs", check=CHECK)
    async with world.driving():
        agent = await world.signalled("busy")
        await back_up_into(restored, world)

    states = {loop["id"]: loop["state"] for loop in await restored.json("list", "--all")}
    assert states == {ended.id: "exhausted", waiting.id: "waiting", running.id: "running"}
    assert DailySpend(restored.home / "spend").total() == Decimal("0.75")
    restored.engine.control(ended.id, Resume(by="operator", max_ticks=3))
    restored.engine.control(waiting.id, Say(by="operator", text="The first."))
    async with restored.driving():
        loops = [await restored.at_rest(loop) for loop in (ended, waiting, running)]

    assert [loop.is_verified for loop in loops] == [True] * 3
    assert [loop.budget.ticks for loop in loops] == [2, 2, 3]
    assert all(repo.read(loop.branch, "work.txt") == "tick 1" for loop in loops)
    assert len(world.runs()) == len(set(world.runs()))
    assert is_alive(agent)


@pytest.mark.parametrize("then", ["true", "git add work.txt; git stash"])
async def test_the_work_and_notes_of_a_running_tick_come_back(world, restored, then):
    repo = world.project({"app.txt": "broken", "old.txt": "x"}, setup="echo tool > installed")
    notes = 'echo "Half way" >> $TREADLE_STATE_FILE'
    first = f"progress; rm old.txt; {then}; {notes}; signal busy; await never"
    world.agent(ticks(first, "[ -e installed ] && fix; claim done"))
    loop = world.start(check=CHECK)
    async with world.driving():
        await world.signalled("busy")
        await back_up_into(restored, world)

    loop = await restored.drive(loop)

    assert loop.is_verified
    assert repo.files(loop.branch) == {"app.txt", "work.txt"}
    assert "Half way" in world.prompt(loop, 2)


async def test_shared_history_is_in_the_archive_once_and_a_killed_backup_leaves_nothing(world):
    repo = world.project()
    (repo.path / "large").write_bytes(os.urandom(20 << 20))
    repo.commit({})
    world.agent("claim done")
    for _ in range(3):
        await world.run()
    (folder := world.root / "backups").mkdir()

    killed = world.spawn("backup", str(folder))
    written = psutil.Process(killed.pid).io_counters
    await until(lambda: written().write_chars > 2 << 20, every=0.005)
    killed.kill()
    killed.wait()
    assert [*folder.iterdir()] == []

    assert Path((await world.json("backup"))["path"]).stat().st_size < 25 << 20


async def test_a_stop_in_the_restored_home_does_not_reach_the_original(world, restored):
    world.project()
    world.agent("signal busy; await go; fix")
    loop = world.start(check=CHECK)
    async with world.driving():
        await world.signalled("busy")
        await back_up_into(restored, world)
        await restored.engine.wind_down([restored.engine.control(loop.id, Stop(by="operator"))])
        world.release("go")
        original = await world.at_rest(loop)

    assert restored.engine.find(loop.id).state.kind == "stopped"
    assert (original.state.kind, original.budget.ticks) == ("done", 1)


async def test_a_result_that_no_server_had_taken_in_is_kept(world, restored):
    world.project()
    world.agent("signal busy; await go; fix")
    loop = world.start(check=CHECK)
    async with world.driving():
        await world.signalled("busy")
    job = JobFolder(world.engine.workspace(loop.id).job(world.engine.find(loop.id).jobs))
    world.release("go")
    await until(lambda: job.has_result)

    await back_up_into(restored, world)

    assert (await restored.drive(loop)).is_verified
    assert world.runs() == [f"{loop.id} 1"]


async def test_the_archive_is_private_and_holds_secrets_only_when_asked(world):
    world.engine.halt()
    (world.home / "config.toml").write_text("broken = [")
    (world.home / ".env").write_text("ANTHROPIC_API_KEY=dummy\n")
    (world.home / "loops").mkdir()
    (world.home / "loops/nightly.md").write_text("Tidy up.")

    plain = await world.cli("backup", "plain.tar.gz")
    full = await world.cli("backup", "full.tar.gz", "--with-secrets")

    assert "does not include .env" in plain.stdout
    assert "includes .env" in full.stdout
    usual = {"treadle.db", "config.toml", "loops", "loops/nightly.md"}
    for name, expected in {"plain.tar.gz": usual, "full.tar.gz": {*usual, ".env"}}.items():
        assert stat.S_IMODE((world.root / name).stat().st_mode) == 0o600
        with tarfile.open(world.root / name) as tar:
            assert set(tar.getnames()) == expected
            assert not any(member.mode & 0o077 for member in tar)


async def test_a_backup_that_cannot_be_made_says_why_and_leaves_no_file(world):
    out = world.root / "out"
    out.mkdir()
    nothing = await world.cli("backup", "out")
    (world.home / "treadle.db").write_text("not a database" * 100)
    (out / "taken").write_text("mine")
    damaged, taken = await world.cli("backup", "out"), await world.cli("backup", "out/taken")
    (world.home / "treadle.db").unlink()

    assert [done.returncode for done in (nothing, damaged, taken)] == [2] * 3
    assert "Is TREADLE_HOME right?" in nothing.stderr
    assert "not a database" in damaged.stderr
    assert "exists already" in taken.stderr
    assert {file.name: file.read_text() for file in out.iterdir()} == {"taken": "mine"}


async def test_a_backup_names_a_loop_whose_work_tree_it_leaves_out(world, tmp_path):
    world.project()
    world.agent("git worktree add -q --detach more; echo work > more/new.txt; fix")
    loop = await world.run(max_ticks=1)

    made = await world.cli("backup", str(tmp_path / "all.tar.gz"))

    assert f"only the checkout of {loop.id} has" in " ".join(made.stdout.split())
