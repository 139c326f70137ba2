import pytest

from tests.harness.repo import Repo
from tests.harness.world import CHECK
from treadle_core.loop.events import Approve, Resume

_FAILS = "import unittest\nclass Db(unittest.TestCase):\n    def test_up(self): self.fail()\n"


@pytest.mark.parametrize(
    ("options", "cause", "detail", "output"),
    [
        ({"setup": "echo no network; exit 3"}, "setup", "failed with exit status 3", "no network"),
        ({"setup": "echo slow; sleep 600"}, "setup", "ran out of time", "slow"),
        ({"check": "pytset -q"}, "check", "exit 127", "pytset: command not found"),
        ({"check": "./app.txt"}, "check", "exit 126", "Permission denied"),
        ({"check": "echo slow; sleep 600"}, "check", "limits.check_timeout", "slow"),
    ],
)
async def test_an_unusable_set_up_or_check_fails_before_any_spend(
    world, options, cause, detail, output
):
    world.project()
    world.agent("fix")
    if output == "slow":
        world.configure(limits={f"{cause}_timeout": "1s"})

    loop = await world.run(**options)

    assert (loop.state.kind, loop.reason) == ("failed", cause)
    assert detail in loop.state.detail
    assert output in loop.state.output
    assert world.runs() == []


async def test_a_suite_that_cannot_start_waits_and_can_be_tried_again(world):
    repo = world.project({"test_db.py": "from no_such_driver import *\n"})
    world.agent("fix")

    loop = await world.run(check="python -m unittest")

    assert loop.reason == "baseline"
    assert "no_such_driver" in loop.check.output
    assert world.runs() == []

    repo.write({"driver.txt": _FAILS})
    mended = {"copy": ["driver.txt"], "setup": "cp driver.txt no_such_driver.py"}
    world.configure(projects={"shop": mended})
    loop = await world.drive(world.engine.control(loop.id, Resume(by="operator", max_ticks=1)))

    assert (loop.baseline.check.failing, loop.trend) == (1, (1, 1))


@pytest.mark.parametrize("keys", [{"workdir": "missing"}, {"repo": "file:///nowhere/shop.git"}])
async def test_a_repository_that_is_not_as_configured_fails_before_any_spend(world, keys):
    world.project(**keys)
    world.agent("fix")

    assert (await world.run()).reason == "repository"
    assert world.runs() == []


async def test_commands_start_in_the_workdir_and_set_up_follows_the_lock_files(world):
    files = {"cart/app.txt": "broken\n", "cart/uv.lock": "", "Cargo.lock": ""}
    setup = f"cat {world.traces}/runs | wc -l >> {world.traces}/set-ups"
    repo = world.project(files, workdir="cart", setup=setup)
    world.agent("""
        case $TICK in
            1) progress;; 2) echo more >> uv.lock;; 3) echo more >> ../Cargo.lock;; 4) fix;;
        esac
    """)

    loop = await world.run(check=CHECK)

    assert loop.is_verified
    assert repo.read(loop.branch, "cart/app.txt") == "fixed"
    # At the start, after two of the ticks, and for the change and the base in the proof.
    assert (world.traces / "set-ups").read_text().split() == ["0", "2", "3", "4", "4"]


async def test_a_project_that_cannot_be_installed_by_its_lock_is_installed_without(world):
    npm = f'#!/bin/sh\necho "$1" >> {world.traces}/npm; [ "$1" != ci ]\n'
    tools = Repo(world.root / "tools", {"npm": npm}).path
    world.env["PATH"] = f"{tools}:{world.env['PATH']}"
    world.project({"app.txt": "broken\n", "package.json": "{}", "package-lock.json": "{}"})
    world.agent("fix")

    assert (await world.run(check=CHECK)).is_verified
    assert (world.traces / "npm").read_text().split() == ["ci", *["install"] * 3]


async def test_a_change_that_breaks_the_lock_is_not_installed_around(world):
    npm = '#!/bin/sh\n[ "$1" != ci ] || cmp package.json package-lock.json\n'
    tools = Repo(world.root / "tools", {"npm": npm}).path
    world.env["PATH"] = f"{tools}:{world.env['PATH']}"
    world.project({"app.txt": "broken\n", "package.json": "{}", "package-lock.json": "{}"})
    world.agent("echo >> package.json; fix")

    loop = await world.run(check=CHECK, max_ticks=1)

    assert (loop.phase, "npm ci" in loop.check.command) == ("exhausted", True)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("no-such-linter .", "It needs `no-such-linter`"),
        ("env no-such-linter", "It needs `no-such-linter`"),
        ("cat {root}/user/data", "user/data, which is on this machine and not in the sandbox"),
        ("touch {root}/readable/new", "readable/new, which the sandbox does not allow"),
    ],
)
async def test_a_check_that_is_red_for_want_of_something_says_so_and_spends_nothing(
    world, script, said
):
    (world.root / "user/data").touch()
    (world.root / "readable").mkdir()
    world.project(read=[str(world.root / "readable")])
    world.agent("fix")

    loop = await world.run(check=f"{CHECK} || {{ {script.format(root=world.root)}; false; }}")

    assert (loop.reason, world.runs()) == ("baseline", [])
    assert said in loop.state.reason.obstacle.detail
    assert (await world.drive(world.engine.control(loop.id, Approve(by="operator")))).is_verified


async def test_the_first_check_is_tried_again_with_a_new_grant(world):
    (data := world.root / "user/data").touch()
    world.project()
    world.agent("fix")
    loop = await world.run(check=f"cat {data} && {CHECK}")

    world.configure(projects={"shop": {"read": [str(data)]}})

    assert (await world.drive(world.engine.control(loop.id, Resume(by="operator")))).is_verified


async def test_a_file_that_is_missing_outside_too_is_the_codes_fault(world):
    world.project()
    world.agent("fix")

    assert (await world.run(check=f"cat /no/such/file {world.root}/nothing; {CHECK}")).is_verified


async def test_set_up_runs_again_when_the_source_of_an_extension_changes(world):
    world.project({"setup.py": "", "fast.c": "broken\n", ".gitignore": "*.so"})
    world.agent("echo fixed > fast.c")

    loop = await world.run(setup="cp fast.c fast.so", check="grep fixed fast.so", max_ticks=1)

    assert loop.is_verified


async def test_a_check_that_reads_an_uncommitted_file_waits_until_that_is_copied(world):
    world.project({"app.txt": "broken\n", ".gitignore": ".env.test\n"}).write({".env.test": "A=1"})
    world.agent("fix")

    loop = await world.run(check=f"cat .env.test && {CHECK}")
    assert ".env.test, which is in your folder" in loop.state.reason.obstacle.detail

    world.configure(projects={"shop": {"copy": [".env.test"]}})
    assert (await world.drive(world.engine.control(loop.id, Resume(by="operator")))).is_verified


async def test_a_test_can_commit_in_a_repository_of_its_own(world):
    world.project()
    world.agent("fix")
    commit = "(cd $(mktemp -d) && git init -q && git commit -q --allow-empty -m First)"

    assert (await world.run(check=f"{commit} && {CHECK}")).is_verified
