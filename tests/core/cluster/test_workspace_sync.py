"""What one machine made, another can fetch. Here the other is the same worker, emptied."""

import threading
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from tests.harness.waiting import until
from tests.harness.world import CHECK, ticks
from tests.stored.scene import REPO, reaching
from treadle_core.admin.prune import classify
from treadle_core.app import open_engine
from treadle_core.cluster import workspace_sync
from treadle_core.cluster.worker_registry import WorkerRegistry
from treadle_core.engine.rewind_and_fork import snapshot
from treadle_core.files import remove
from treadle_core.loop.events import Resume, Rewind, Stop
from treadle_core.workspace.checkpoint_repo import CheckpointRepo

pytestmark = pytest.mark.on("postgres")

LFS = {"app.txt": "broken\n", ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def by_url(world, repo):
    world.configure(projects={"shop": {"repo": REPO}})
    world.env |= reaching(repo.path)
    return repo


def forget_unreachable(repo):
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--prune=now")


def workspace_of(world, loop):
    return world.root / "machine-first/workspaces" / loop.id


def prunable(world):
    engine = open_engine(world.machine("first"))
    with closing(engine.store.database):
        return [(found.action, found.reason) for found in classify(engine, timedelta(0))]


async def resume(world, loop, **limits):
    return await world.drive(world.engine.control(loop.id, Resume(by="operator", **limits)))


async def test_work_outlives_the_branch_that_it_began_on(world):
    repo = by_url(world, world.project())
    repo.git("checkout", "-b", "feature")
    repo.commit({"feature.txt": "1"})
    repo.git("checkout", "main")
    world.agent(ticks("progress", "test -e feature.txt -a -e work.txt && fix"))
    loop = await world.run(check=CHECK, base="feature", max_ticks=1)
    repo.git("branch", "-D", "feature")
    forget_unreachable(repo)
    assert prunable(world) == [("remove", "the database has its commits and files")]
    remove(workspace_of(world, loop))

    assert (await resume(world, loop, max_ticks=2)).is_verified


async def test_prune_keeps_a_vault_that_could_not_be_made_again(world):
    repo = by_url(world, world.project())
    world.agent("fix")
    await world.run(check=CHECK)
    repo.git("commit", "--amend", "-m", "History is rewritten")

    [(action, reason)] = prunable(world)

    assert (action, "no longer has" in reason) == ("trim", True)


async def test_the_vault_of_a_start_that_failed_is_not_built_on(world):
    repo = by_url(world, world.project(setup="test -e ready"))
    world.agent(ticks("progress", "fix"))
    loop = await world.run(check=CHECK, max_ticks=1)
    workspace = workspace_of(world, loop)
    stale = workspace.rename(world.root / "stale")
    repo.commit({"ready": ""})
    assert (await resume(world, loop)).phase == "exhausted"
    remove(workspace)
    stale.rename(workspace)

    assert (await resume(world, loop, max_ticks=2)).is_verified


async def test_large_files_travel_and_one_that_is_too_large_can_be_dropped(world, monkeypatch):
    monkeypatch.setattr(workspace_sync, "MAX_BLOB_BYTES", 100_000)
    world.project(LFS)
    too_large = "touch $TRACES/once; head -c 200000 /dev/urandom > big.bin"
    first = f"if [ -e $TRACES/once ]; then rm -f big.bin; echo small > a.bin; else {too_large}; fi"
    world.agent(ticks(first, "grep -qx small a.bin && fix"))
    loop = await world.run(check=CHECK, max_ticks=1)
    assert "Have git ignore large files" in str(loop.state)
    assert (await resume(world, loop)).phase == "exhausted"
    remove(workspace_of(world, loop))

    assert (await resume(world, loop, max_ticks=2)).is_verified


@pytest.mark.parametrize("content", ["hello", "ghp_" + "a1B2" * 9], ids=["posted", "held back"])
async def test_a_terminal_gets_the_result_on_its_own_machine(world, content):
    world.agent(f"echo {content} > out.txt; claim done")
    loop = await world.run("write a file")
    remove(workspace_of(world, loop))

    place = Path((await world.json("status", loop.id))["place"])

    assert (place / "out.txt").read_text() == f"{content}\n"


async def test_an_errand_that_no_worker_can_do_fails_with_the_reason(world):
    by_url(world, world.project())
    world.agent("progress")
    loop = await world.run(check=CHECK, max_ticks=1)
    remove(workspace_of(world, loop))
    world.root.joinpath("shop").rename(world.root / "gone")

    with world.engine.store.write() as store:
        registry = WorkerRegistry(store)
        registry.remove(registry.worker_of(loop.id), only_if_expired=False)
    back = Rewind(by="operator", to=snapshot(world.engine, loop, 0))
    loop = await world.drive(world.engine.control(loop.id, back))

    assert "could not fetch the repository" in str(loop.state)


async def test_stop_ends_a_clone(world, monkeypatch):
    world.project()
    world.agent("progress")
    loop = await world.run(check=CHECK, max_ticks=1)
    remove(workspace_of(world, loop))
    cloning, clone = threading.Event(), CheckpointRepo.clone

    def hang_once(checkpoints, *arguments):
        if not cloning.is_set():
            cloning.set()
            checkpoints.remote("-c", "alias.hang=!while echo; do sleep 0.1; done", "hang")
        return clone(checkpoints, *arguments)

    monkeypatch.setattr(CheckpointRepo, "clone", hang_once)
    world.engine.control(loop.id, Resume(by="operator", max_ticks=2))
    async with world.driving():
        await until(cloning.is_set)
        world.engine.control(loop.id, Stop(by="operator"))
        loop = await world.at_rest(loop)

    assert (loop.phase, len(world.runs())) == ("stopped", 1)
