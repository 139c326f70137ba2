import asyncio
import json
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest

from tests.harness.routines import RoutineClock
from tests.harness.world import HAS_NAMESPACES
from tests.stored.scene import reaching
from treadle_core.features.learning.state import LearningState
from treadle_core.store.database import SCHEMA

HOMES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))
# What takes each loop on to done. The rest go on by themselves.
NUDGES = {
    "question": "say {} That one.",
    "race": "say {} That one.",
    "no_project": "say {} That one.",
    **dict.fromkeys(["approval", "review", "stalled", "baseline"], "approve {}"),
    **dict.fromkeys(["failed", "stopped", "paused", "rate_limit"], "resume {}"),
    **dict.fromkeys(["exhausted", "metric"], "resume {} --max-ticks 9"),
}


def test_the_present_format_has_a_stored_home():
    assert HOMES[-1].name == f"format-{SCHEMA}.tar.xz"


@pytest.mark.on("sqlite", "postgres")
@pytest.mark.parametrize("stored", HOMES, ids=lambda path: path.name)
async def test_it_opens_whole_and_every_loop_goes_on_to_done(world, stored):
    with tarfile.open(stored) as archive:
        archive.extractall(world.root, filter="data")
    before = json.loads((world.root / "loops.json").read_text())
    world.config = tomllib.loads((world.home / "config.toml").read_text())
    if not HAS_NAMESPACES:
        world.configure(sandbox="files")
    world.env |= reaching(world.root / "shop") | {"RESUMED": "1"}
    is_moved = world.is_shared and await move_to_postgres(world, len(before))
    clock = RoutineClock(world)

    for name, then in before.items():
        now = clock.type(f"status {then['id']}").data
        if not (is_moved and name in ("running", "queued")):
            assert {key: now[key] for key in then} == then
    assert "+fixed" in clock.type(f"diff {before['done']['id']}").data
    assert [rule["text"] for rule in clock.type("rules list").data] == ["Keep prices in cents."]
    assert clock.paused() == ["nightly"]
    assert world.engine.store.outbox.posts(before["question"]["id"])
    assert any(
        "Goal: plod" in memory
        for memory in world.start("plodding")[LearningState].recalled.memories
    )

    if not HAS_NAMESPACES and before["done"].get("sandbox") == "full":
        pytest.skip("These loops began in user namespaces, which this host forbids.")
    for name, nudge in NUDGES.items():
        clock.type(nudge.format(before[name]["id"]))
    await clock.settle()

    loops = {name: world.engine.find(then["id"]) for name, then in before.items()}
    assert {name: loop.phase for name, loop in loops.items()} == dict.fromkeys(before, "done")
    assert loops["queued"].spec.sandbox == ("full" if HAS_NAMESPACES else "files")
    for name in ("running", "stopped", "exhausted", "queued", "race", "no_project"):
        assert "+tick 1" in world.engine.files.diff(loops[name])
    assert all(loops[name].cost >= (then["cost_usd"] or 0) for name, then in before.items())


async def move_to_postgres(world, loops):
    assert "treadle halt" in (await world.cli("migrate")).stderr
    on_sqlite = {name: value for name, value in world.env.items() if name != "TREADLE_DATABASE_URL"}
    await asyncio.to_thread(world.spawn("halt", env=on_sqlite).wait)

    assert "treadle migrate" in (await world.cli("list")).stderr
    assert (await world.json("migrate"))["loops"] == loops
    assert "moved already" in (await world.cli("migrate")).stderr

    shutil.rmtree(world.home / "workspaces")
    world.engine.unhalt()
    return True
