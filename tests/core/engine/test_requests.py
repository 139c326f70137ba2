"""A bad request is refused with its cause and its fix, before anything is stored."""

from datetime import timedelta
from decimal import Decimal

import pytest

from tests.harness.repo import Repo
from treadle_core.errors import Refused


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": " \n"}, "needs a goal"),
        ({"goal": "x" * 10_001}, "10,001 characters, and the limit is 10,000"),
        ({"check": "x" * 5_000}, "--check is longer"),
        ({"max_ticks": 201}, "--max-ticks 201 is above the ceiling of 200"),
        ({"max_cost": Decimal(80)}, "raise limits.max_cost"),
        ({"tick_timeout": timedelta(hours=5)}, "5h is above the ceiling of 4h"),
        ({"project": "shopp"}, "Did you mean “shop”"),
        ({"agent": "scirpt"}, "Did you mean “script”"),
        ({"agent": "claude"}, "Set ANTHROPIC_API_KEY"),
        ({"agent": "absent"}, "correct agents.absent.command"),
        ({"base": "nowhere"}, "no branch, tag or commit “nowhere”"),
        ({"base": "--all"}, "no branch, tag or commit"),
        ({"base": "main", "project": "none"}, "--base needs a project"),
        ({"thread": "1.2"}, "--thread needs --channel"),
    ],
)
async def test_a_bad_option_is_refused(world, options, message):
    world.project()
    world.agent("fix")
    world.configure(agents={"absent": {"command": ["no-such-program"]}})

    with pytest.raises(Refused, match=message):
        world.start(**options)

    assert world.engine.latest() == []


async def test_a_bad_repository_is_refused(world):
    world.agent("fix")
    inner = Repo(world.root / "mono", {"cart/app.txt": ""}).path / "cart"
    repos = {
        "There is no folder": world.root / "missing",
        "not a git repository": world.traces,
        "no commit yet": Repo(world.root / "empty").path,
        "this folder as workdir": inner,
    }

    for message, path in repos.items():
        world.configure(projects={"shop": {"repo": str(path)}})
        with pytest.raises(Refused, match=message):
            world.start()


async def test_an_address_that_cannot_be_cloned_fails_before_any_spend(world):
    world.agent("fix")
    world.configure(projects={"shop": {"repo": (world.root / "missing.git").as_uri()}})

    loop = await world.run()

    assert (loop.reason, world.runs()) == ("repository", [])
    assert "missing.git" in loop.state.output


async def test_options_beat_the_project_which_beats_the_defaults(world):
    world.agent("fix", name="mine")
    world.agent("fix")
    world.project(check="make test", setup="make", agent="MINE")
    world.configure(defaults={"max_ticks": 7, "model": "small"}, limits={"max_cost": 2})

    usual = world.start()
    chosen = world.start(project="SHOP", check="None", setup="none", agent="script", max_ticks=3)

    assert (usual.spec.check, usual.spec.setup, usual.spec.agent) == ("make test", "make", "mine")
    assert (usual.budget.max_ticks, usual.budget.max_cost, usual.spec.model) == (7, 2, None)
    assert chosen.spec.model == "small"
    assert (chosen.spec.check, chosen.spec.setup, chosen.spec.agent) == (None, "", "script")
    assert chosen.budget.max_ticks == 3


async def test_an_agent_that_has_left_the_configuration_fails_its_loop_with_the_cause(world):
    world.project()
    world.agent("fix")
    loop = world.start()
    world.config.pop("agents")
    world.configure(defaults={"agent": "claude"})

    loop = await world.drive(loop)

    assert (loop.reason, loop.budget.ticks) == ("agent", 0)
    assert "no agent “script”" in loop.state.detail
