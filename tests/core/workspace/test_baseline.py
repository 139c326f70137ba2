import pytest

from tests.harness.world import CHECK
from treadle_core.setups.plan import setup_command


@pytest.mark.parametrize(
    ("options", "cause", "detail", "output"),
    [
        ({"setup": "echo no network; exit 3"}, "setup", "exited with 3", "no network"),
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


async def test_a_suite_that_cannot_start_waits(world):
    world.project({"test_db.py": "import no_such_driver\n"})
    world.agent("fix")

    loop = await world.run(check="python -m unittest")

    assert loop.reason == "baseline"
    assert "no_such_driver" in loop.check.output
    assert world.runs() == []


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
    at_the_start, *after_ticks, for_the_proof = (world.traces / "set-ups").read_text().split()
    assert (at_the_start, after_ticks, for_the_proof) == ("0", ["2", "3"], "4")


@pytest.mark.parametrize(
    ("files", "given", "ending"),
    [
        ("uv.lock requirements.txt package-lock.json", None, "uv sync --frozen && npm ci"),
        (
            "requirements.txt",
            None,
            ".venv && hash -r && python3 -m pip install --quiet -r requirements.txt",
        ),
        ("uv.lock", "pip install -e .", ".venv && hash -r && pip install -e ."),
        ("uv.lock", "", ""),
        ("Cargo.lock", None, ""),
    ],
)
def test_lock_files_imply_a_set_up_unless_one_is_given(tmp_path, files, given, ending):
    for name in files.split():
        (tmp_path / name).touch()

    command = setup_command(given, tmp_path)

    assert command.endswith(ending)
    assert bool(command) == bool(ending)
