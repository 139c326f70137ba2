import shutil
from pathlib import Path

import pytest

from tests.harness.repo import Repo
from tests.harness.world import CHECK
from treadle_core.loop.events import Resume


def contents(repo):
    """All but the objects and the loops' own branches."""
    files = (path for path in repo.path.rglob("*") if path.is_file())
    own = (".git/objects/", "/refs/heads/treadle/")
    return {path: path.read_bytes() for path in files if not any(p in str(path) for p in own)}


async def one_more_tick(world, loop):
    return await world.drive(
        world.engine.control(loop.id, Resume(by="operator", max_ticks=loop.budget.ticks + 1))
    )


async def test_two_loops_leave_each_other_and_the_operators_checkout_alone(world):
    repo = world.project({"app.txt": "broken\n", "staged.txt": "old\n"})
    repo.write({"staged.txt": "new\n", "untracked.txt": "mine\n"})
    repo.git("add", "staged.txt")
    before = contents(repo)
    world.agent("fix; touch $TREADLE_LOOP; signal $TREADLE_LOOP; await both")
    loops = [world.start(check=CHECK) for _ in range(2)]

    async with world.driving():
        for loop in loops:
            await world.signalled(loop.id)
        world.release("both")
        loops = [await world.at_rest(loop) for loop in loops]

    assert contents(repo) == before
    for loop in loops:
        assert repo.files(loop.branch) == {"app.txt", "staged.txt", loop.id}
        assert repo.read(loop.branch, "staged.txt") == "old"


async def test_a_loop_starts_from_its_base_in_a_shallow_clone(world):
    origin = Repo(world.root / "origin", {"app.txt": "broken\n"})
    origin.commit({"old.txt": ""})
    origin.commit({"new.txt": ""})
    origin.git("clone", "--depth=2", origin.path.as_uri(), "../clone")
    world.project(repo=str(world.root / "clone"))
    world.agent("fix")

    loop = await world.run(check=CHECK, base="HEAD~")

    assert Repo(world.root / "clone").files(loop.branch) == {"app.txt", "old.txt"}


@pytest.mark.parametrize("has_commits", [False, True])
async def test_a_branch_that_the_operator_has_taken_up_is_left_alone(world, has_commits):
    repo = world.project()
    world.agent("progress")
    first = await world.run(max_ticks=1)
    repo.git("switch", first.branch)
    if has_commits:
        repo.commit({"mine.txt": "mine\n"})
        repo.git("switch", "main")
    tip = repo.git("rev-parse", first.branch)

    loop = await one_more_tick(world, first)

    assert repo.git("rev-parse", first.branch) == tip
    assert repo.read(loop.branch, "work.txt") == "tick 1\ntick 2"
    assert "left as it is" in loop.delivery.remark


@pytest.mark.parametrize("lost", ["", ".git"])
async def test_the_work_comes_as_a_bundle_when_the_repository_has_gone(world, lost):
    around = Repo(world.root / "around", {})
    repo = world.project(name="around/shop")
    world.agent("progress")
    loop = await world.run(max_ticks=1)
    backup = Repo(shutil.copytree(repo.path, world.root / "backup"))
    shutil.rmtree(repo.path / lost)

    loop = await one_more_tick(world, loop)

    assert "could not be put into" in loop.delivery.remark
    backup.git("fetch", *loop.delivery.files, loop.branch)
    assert backup.read("FETCH_HEAD", "work.txt") == "tick 1\ntick 2"
    assert around.git("branch", "--list", "treadle/*") == ""


async def test_the_branch_goes_on_once_the_repository_is_back(world):
    repo = world.project()
    world.agent("progress")
    first = await world.run(max_ticks=1)
    away = repo.path.rename(world.root / "away")
    loop = await one_more_tick(world, first)
    away.rename(repo.path)

    loop = await one_more_tick(world, loop)

    assert (loop.branch, loop.delivery.remark) == (first.branch, None)
    assert repo.read(loop.branch, "work.txt").endswith("tick 3")


async def test_a_bundle_that_holds_a_secret_is_not_posted(world):
    repo = world.project()
    world.configure(projects={"shop": {"repo": repo.path.as_uri()}})
    world.agent(f"echo ghp_{'a' * 36} > key; fix")

    delivery = (await world.run(check=CHECK)).delivery

    assert delivery.files == ()
    assert "looks like a secret" in delivery.remark
    assert Path(delivery.place).exists()


async def test_a_loop_without_a_project_hands_over_its_plain_files_and_no_links(world):
    (world.root / "private").write_text("not for the channel\n")
    world.agent(f"echo findings > report.md; ln -s {world.root}/private leak.md; claim done")

    delivery = (await world.run()).delivery

    assert [Path(file).read_text() for file in delivery.files] == ["findings\n"]
    assert [path.name for path in Path(delivery.place).iterdir()] == ["report.md"]


async def test_a_deleted_branch_comes_back_when_its_loop_is_resumed(world):
    repo = world.project()
    world.agent("fix; claim done")
    first = await world.run(check=CHECK)
    repo.git("branch", "-D", first.branch)

    world.engine.control(first.id, Resume(by="someone"))
    loop = await world.drive(first)

    assert (loop.commit, repo.git("rev-parse", first.branch)) == (first.commit, first.commit)
