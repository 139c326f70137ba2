"""What an ended loop keeps, and how large caches may grow."""

import pytest

from tests.harness.waiting import until
from tests.harness.world import CHECK
from treadle_core.admin.clean_up import delete_checkout, limit_caches
from treadle_core.engine.rewind_and_fork import snapshot
from treadle_core.files import disk_usage
from treadle_core.locks import Lock
from treadle_core.loop.events import Resume, Rewind, Stop

FILL = "mkdir -p ~/.cache/pip .venv; head -c 3000000 /dev/zero | tee ~/.cache/pip/a >.venv/package"


async def test_an_ended_loop_is_small_and_can_still_be_read_resumed_and_forked(world):
    repo = world.project({"app.txt": "broken", ".gitignore": "*.csv"}, setup=FILL, check=CHECK)
    world.agent("echo Counting; echo 1,2 > found.csv; touch none.csv; progress")
    loop = await world.json("run", "fix it", "--max-ticks", "1")

    assert disk_usage(world.home / "workspaces" / loop["id"]) < 1_000_000
    assert "+tick 1" in await world.json("diff", loop["id"])
    assert "Counting" in (await world.cli("log", loop["id"])).stdout

    world.agent(
        "[ -e .venv/package ] && fix; cat none.csv found.csv > seen.txt || rm seen.txt; claim done"
    )
    fork = await world.json("fork", loop["id"])
    await world.cli("resume", loop["id"], "--max-ticks", "2")
    resumed, forked = await world.drive(loop["id"]), await world.drive(fork["id"])

    assert resumed.is_verified
    assert forked.is_verified
    assert repo.read(resumed.branch, "seen.txt") == "1,2"


@pytest.mark.parametrize(
    ("work", "is_kept"),
    [
        ("head -c 21000000 /dev/zero > model.bin", True),
        ("mkdir data; for n in $(seq 150); do echo $n > data/$n.bin; done", True),
        ("mkdir .GIT; echo work > .GIT/refused-by-git", True),
        ("git worktree add -q --detach other.bin; echo work > other.bin/new.txt", True),
        ("ln -s app.txt link.bin", True),
        ("mkdir dist; for n in $(seq 150); do echo $n > dist/$n.bin; done", False),
    ],
)
async def test_a_checkout_stays_while_it_holds_the_only_copy_of_anything(world, work, is_kept):
    world.project({"app.txt": "broken", ".gitignore": "*.bin"})
    world.agent(work)

    loop = await world.json("run", "fix it", "--max-ticks", "1")

    assert world.engine.workspace(loop["id"]).work.exists() == is_kept


async def test_the_last_post_names_a_file_that_was_too_large_to_copy(world):
    world.project({"app.txt": "broken", ".gitignore": "*.bin"})
    world.agent("head -c 21000000 /dev/zero > model.bin")

    result = await world.cli("run", "fix it", "--max-ticks", "1")

    assert "not copied  model.bin" in result.stdout


async def test_ignored_files_come_back_as_the_agent_left_them(world):
    repo = world.project({"app.txt": "broken", ".gitignore": "*.local"}, setup="echo no > a.local")
    world.agent("echo fixed > a.local; echo 'cat a.local' > run.local; chmod +x run.local")
    loop = await world.json("run", "fix it", "--max-ticks", "1")
    assert not world.engine.workspace(loop["id"]).work.exists()

    world.agent("./run.local > app.txt")
    await world.cli("resume", loop["id"], "--max-ticks", "2")

    assert repo.read((await world.drive(loop["id"])).branch, "app.txt") == "fixed"


@pytest.mark.parametrize("verb", ["resume", "fork"])
async def test_what_set_up_and_the_check_make_stays_out_after_clean_up(world, verb):
    making = "echo same > report.txt; date +%N > test.log"
    repo = world.project(setup="mkdir -p gen; echo made > gen/api.py")
    world.agent("echo mine > gen/mine.py")
    first = await world.json("run", "fix it", "--max-ticks", "1", "--check", f"{making}; {CHECK}")
    world.agent(f"fix; {making}; echo edited >> gen/api.py")

    going_on = await world.json(verb, first["id"], "--max-ticks", "2")

    assert repo.files((await world.drive(going_on["id"])).branch) == {"app.txt", "gen/mine.py"}


@pytest.mark.parametrize("is_cleaned_up", [True, False])
async def test_a_rewind_past_its_gitignore_does_not_commit_an_ignored_file(world, is_cleaned_up):
    repo = world.project()
    world.agent("echo .env > .gitignore; echo KEY=1 > .env")
    loop = await world.run(max_ticks=1)
    if is_cleaned_up:
        delete_checkout(world.engine, loop.id)
    assert world.engine.workspace(loop.id).work.exists() != is_cleaned_up
    world.agent("progress")

    world.engine.control(loop.id, Rewind(by="operator", to=snapshot(world.engine, loop, 0)))
    world.engine.control(loop.id, Resume(by="operator", max_ticks=3))

    assert repo.files((await world.drive(loop.id)).branch) == {"app.txt", "work.txt"}


async def test_an_ignored_file_of_the_checks_is_kept_once_the_agent_has_edited_it(world):
    making = "test -f .env || echo A=1 > .env; echo same > a.tmp; date +%N > run.log"
    world.project({"app.txt": "broken", ".gitignore": ".env\n*.tmp\n*.log"})
    world.agent(f"{making}; echo B=2 >> .env")

    loop = await world.run(check=f"{making}; false", max_ticks=1)

    assert loop.ignored.names == (".env",)
    assert (world.engine.workspace(loop.id).ignored_files / ".env").read_text() == "A=1\nB=2\n"


async def test_a_checkout_stays_if_the_agent_has_edited_a_copied_file(world):
    world.project(copy=[".env"]).write({".env": "MODE=one"})
    world.agent("echo MORE=two >> .env")

    loop = await world.json("run", "fix it", "--max-ticks", "1", "--project", "shop")

    assert "MORE" in (world.engine.workspace(loop["id"]).work / ".env").read_text()
    assert world.engine.find(loop["id"]).ignored.without_a_copy == (".env",)
    listed = (await world.cli("prune", "--older-than", "0")).stdout
    assert "deletes the only copy of .env" in " ".join(listed.split())


async def test_a_job_that_lingers_after_its_result_does_not_keep_the_checkout(world):
    world.project()
    world.agent("claim done")
    loop = await world.run()
    workspace = world.engine.workspace(loop.id)

    with Lock.wait_for(workspace.job(loop.jobs) / "lock"):
        delete_checkout(world.engine, loop.id)

    assert not workspace.work.exists()


async def test_a_server_cleans_up_after_ended_loops_and_not_after_waiting_ones(world, chat):
    world.project()
    world.agent("ask 'Which one?'")
    waiting = await world.at_rest(world.start())
    world.agent("claim done")
    ended = await world.at_rest(world.start())

    await until(lambda: not world.engine.workspace(ended.id).work.exists())

    assert world.engine.workspace(waiting.id).work.exists()


async def test_the_cache_that_has_gone_unused_for_longest_makes_way(world):
    world.agent("claim done")
    for name in ("old", "new"):
        world.project(name=name, setup=f"{FILL}; touch ~/.cache/pip/{name}")
        await world.run(project=name)
    world.configure(limits={"cache": "5M"})

    limit_caches(world.engine.settings.last_good())

    kept = (world.home / "cache/projects").glob("*/packages/home/.cache/pip/*")
    assert {path.name for path in kept} == {"a", "new"}


async def test_a_checkout_stays_while_a_tick_that_was_cut_off_has_ignored_files_there(world):
    world.project({"app.txt": "broken", ".gitignore": "data/"})
    world.configure(limits={"disk": "30M"})
    world.agent("mkdir data; echo work > data/notes.md; head -c 50M /dev/zero > ~/big; await never")
    held = await world.run()
    world.engine.control(held.id, Stop(by="someone"))
    await world.drive(held)

    delete_checkout(world.engine, held.id)

    assert (world.engine.workspace(held.id).work / "data/notes.md").exists()
