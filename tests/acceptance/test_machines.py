"""Servers and workers that share only Postgres."""

import tarfile
from collections import Counter

import psutil
import pytest

from tests.harness.postgres import PASSWORD
from tests.harness.waiting import until
from tests.harness.worker_faults import torment
from tests.harness.workers import Farm
from treadle_bot.demo.slack_server.workspace import GENERAL

pytestmark = pytest.mark.on("postgres")


async def test_kills_a_restart_and_a_cut_wire_do_no_damage(world, postgres):
    found = await torment(
        world, postgres, workers=2, loops=4, kills=4, every_s=1, cut_for_s=6, lease="3s", seed=1
    )

    assert (found.doubles, found.ticks_run_twice, found.loops_lost, found.spend_lost) == (
        0,
        0,
        0,
        0,
    )


async def test_two_servers_post_once_and_fire_once_and_one_goes_on_for_the_other(world, workspace):
    Farm(world)
    world.agent("echo made > result.txt; claim done; report '{\"cost_usd\": 0.1}'")
    keys = {"schedule": "*/2 * * * * *", "daily_cost": "0.3", "review": "none"}
    world.routine("often", "Make it.", channel=GENERAL, **keys)
    first = await workspace.spawn_server()
    await workspace.spawn_server(env=world.machine("second"))
    await until(lambda: any(loop.has_ended for loop in world.engine.latest()))
    first.kill()

    await until(lambda: len(world.engine.latest()) == 3)
    loops = [await workspace.settled(loop) for loop in world.engine.latest()]

    assert len(workspace.slack.messages()) == len(world.engine.latest()) == 3
    for loop in loops:
        posts = workspace.posts(loop)
        assert Counter(file.content for post in posts for file in post.files) == {b"made\n": 1}
        assert sum("Done" in post.shown for post in posts) == 1
    await workspace.slack.open_home()
    home = await until(workspace.slack.home)
    assert world.engine.workers()[0].name in home.shown


async def test_backup_prune_and_doctor_work_from_the_database(world, postgres):
    world.agent("echo made > result.txt; claim done")
    async with world.driving():
        loop = await world.at_rest(world.start())
        checks = (await world.json("doctor"))["checks"]
    world.env["PATH"] += f":{postgres.programs}"
    made = await world.json("backup", str(world.root))
    pruning = world.spawn("prune", "--older-than", "0", "--apply", env=world.machine("first"))
    psutil.Process(pruning.pid).wait()

    assert [one["status"] for one in checks if one["check"] in ("database", "worker")] == [
        "ok",
        "ok",
    ]
    with tarfile.open(made["path"]) as archive:
        assert archive.extractfile("treadle.pgdump").read(5) == b"PGDMP"
    assert not any((world.root / "machine-first/workspaces").iterdir())
    assert "+made" in (await world.cli("diff", loop.id)).stdout
    assert PASSWORD not in str(checks)
