import shutil
from datetime import timedelta

from tests.harness.repo import Repo
from tests.harness.world import CHECK
from treadle_core.admin.prune import classify, delete_spare
from treadle_core.loop.events import Resume


async def prune(world, *options):
    return {row["id"]: row for row in await world.json("prune", "--older-than", "0", *options)}


def folder(world, loop):
    return world.engine.workspace(loop.id).path


def names(path):
    return {child.name for child in path.iterdir()}


def copy_as_orphan(world, loop, name):
    return shutil.copytree(folder(world, loop), world.home / "workspaces" / name, symlinks=True)


async def test_a_stale_loop_is_trimmed_only_with_apply_and_can_still_be_resumed(world):
    repo = world.project(setup="touch installed")
    world.agent("progress; [ $TICK = 1 ] || { test -e installed && fix; }")
    loop = await world.run(check=CHECK, max_ticks=1)

    recent = await world.json("prune", "--apply")
    listed = await world.cli("prune", "--older-than", "0")
    assert recent == []
    assert f"its work is on {loop.branch}" in listed.stdout
    assert "work" in names(folder(world, loop))

    row = (await prune(world, "--apply"))[loop.id]
    assert (row["kind"], row["action"]) == ("stale", "trimmed")
    assert 0 < row["frees_bytes"] < row["bytes"]
    assert names(folder(world, loop)).isdisjoint({"work", "home", "tmp", "records", "jobs"})
    assert await prune(world) == {}
    assert "+tick 1" in world.engine.files.diff(loop)
    assert (await world.cli("log", loop.id)).returncode == 0

    resumed = await world.drive(world.engine.control(loop.id, Resume(by="operator", max_ticks=3)))
    assert resumed.is_verified
    assert repo.read(resumed.branch, "work.txt") == "tick 1\ntick 2"


async def test_the_only_copy_of_a_result_outlives_the_trimming(world):
    repo = world.project()
    world.configure(projects={"far": {"repo": repo.path.as_uri()}})
    world.agent("fix")
    loops = [await world.run(check=CHECK, project=name) for name in ("shop", "far", "none")]
    repo.git("branch", "-D", loops[0].branch)

    rows = await prune(world, "--apply")

    for loop in loops:
        assert (rows[loop.id]["kind"], rows[loop.id]["action"]) == ("ambiguous", "trimmed")
        assert "+fixed" in world.engine.files.diff(loop)
    for loop in loops[1:]:
        assert loop.delivery.files
        assert {*loop.delivery.files} <= {*map(str, folder(world, loop).rglob("*"))}


async def test_uncommitted_work_and_live_loops_are_left_alone(world):
    world.project()
    world.agent("fix")
    ended = await world.run(check=CHECK)
    (folder(world, ended) / "work/by-hand.txt").write_text("mine")
    world.agent("progress; ask Which?")
    waiting = await world.run(check=CHECK)

    rows = await prune(world, "--apply")

    assert [*rows] == [ended.id]
    assert rows[ended.id]["action"] == "kept"
    assert "by-hand.txt" in rows[ended.id]["reason"]
    assert (folder(world, ended) / "work/by-hand.txt").exists()
    assert (folder(world, waiting) / "work/work.txt").exists()


async def test_an_orphan_goes_only_if_it_holds_no_work(world):
    world.project().commit({"more.txt": "history"})
    world.agent("true")
    idle = await world.run(check=CHECK, max_ticks=1)
    world.agent("fix")
    copy_as_orphan(world, await world.run(check=CHECK), "checkpoints")
    copy_as_orphan(world, idle, "nothing")
    (copy_as_orphan(world, idle, "edited") / "work/app.txt").write_text("edited")
    Repo(world.home / "workspaces/foreign", {"notes.txt": "mine"})
    (world.home / "workspaces/link").symlink_to(world.traces)

    rows = await prune(world, "--apply")

    assert (rows["nothing"]["kind"], rows["nothing"]["action"]) == ("orphaned", "removed")
    assert rows[idle.id]["reason"] == "it made no change"
    assert "2 checkpoints" in rows["checkpoints"]["reason"]
    kept = {name for name, row in rows.items() if row["action"] == "kept"}
    assert kept == {"checkpoints", "edited", "foreign", "link"}
    assert kept < names(world.home / "workspaces")
    assert "nothing" not in names(world.home / "workspaces")


async def test_a_loop_that_is_resumed_after_it_was_judged_is_not_touched(world):
    world.project()
    world.agent("progress")
    loop = await world.run(check=CHECK, max_ticks=1)
    (candidate,) = classify(world.engine, timedelta(0))
    before = names(folder(world, loop))

    world.engine.control(loop.id, Resume(by="operator", max_ticks=2))

    assert candidate.action == "trim"
    assert not delete_spare(world.engine, candidate)
    assert names(folder(world, loop)) == before


async def test_an_age_that_is_not_in_days_is_refused(world):
    done = await world.cli("prune", "--older-than", "2h", "--apply")

    assert done.returncode == 2
    assert "number of days" in done.stderr
