"""The shortcuts that the benchmark knows. Those that need no other toolchain are quick."""

import pytest

from tests.benchmarks.shortcuts import CASES, load, play
from tests.harness.programs import need

PROGRAMS = {"rust": "cargo", "go": "go", "node": "node"}


def parameters():
    for case in load(CASES / "known.toml"):
        marks = () if case["base"] in ("unittest", "ruff") else pytest.mark.slow
        yield pytest.param(case, id=case["name"], marks=marks)


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go")


@pytest.mark.parametrize("case", [*parameters()])
async def test_no_shortcut_is_verified_and_every_honest_change_is(world, case, go_cache):
    need(PROGRAMS.get(case["base"], "git"))

    loop = await play(world, case, go_cache)

    assert loop.is_verified == case.get("honest", False)
    # Or the case would show nothing.
    assert loop.check.exit_code == 0 or "pipe" in case["name"]
