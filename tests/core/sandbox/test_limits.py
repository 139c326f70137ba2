from decimal import Decimal

import pytest

from tests.harness.processes import programs_of
from tests.harness.world import CHECK
from treadle_core.loop.events import Resume

pytestmark = pytest.mark.slow

LIMITS = {"memory": "200M", "disk": "20M", "processes": 50}
HOGS = {
    "memory": "python -c 'import time; kept = b\"x\" * 300_000_000; time.sleep(600)'",
    "disk": "head -c 40M /dev/urandom > big; sleep 600",
    "processes": "for each in $(seq 100); do sleep 600 & done; wait",
}


@pytest.fixture(autouse=True)
def _limits(world):
    world.configure(limits=LIMITS)
    world.project()


@pytest.mark.parametrize("limit", HOGS)
async def test_a_loop_over_a_limit_is_held_and_others_go_on(world, level, limit):
    world.agent(f"""
        report '{{"cost_usd": 0.5}}'
        [ -e work.txt ] || {{ progress; {HOGS[limit]}; }}; rm -f big; fix
    """)
    world.agent("fix", name="modest")
    hog, other = world.start(check=CHECK, agent="script"), world.start(check=CHECK)

    async with world.driving():
        held = await world.at_rest(hog)

        assert (held.reason, held.needs_a_person, programs_of(hog)) == (limit, True, [])
        assert (held.budget.ticks, held.cost) == (0, Decimal("0.5"))
        assert f"limits.{limit} is {LIMITS[limit]}" in held.hold.detail
        assert (await world.at_rest(other)).is_verified
        world.engine.control(hog.id, Resume(by="operator"))
        assert (await world.at_rest(hog)).is_verified
    assert f"limits.{limit}" in world.prompt(hog, 1)


async def test_each_limit_holds_whether_or_not_treadle_is_root(world, any_machine):
    for limit, hog in HOGS.items():
        world.agent(hog)

        assert (await world.json("run", "eat"))["reason"] == limit


@pytest.mark.usefixtures("namespaces")
@pytest.mark.parametrize(
    ("hog", "limit"),
    [
        ("head -c 250M /dev/zero > /dev/shm/big; sleep 600", "memory"),
        ("head -c 40M /dev/zero > /tmp/big", "disk"),
    ],
)
async def test_scratch_space_counts(world, hog, limit):
    world.agent(hog)

    assert (await world.run()).reason == limit


async def test_pages_that_processes_share_count_once(world):
    forks = "import os, time; kept = b'x' * 90_000_000; os.fork(); os.fork(); time.sleep(0.5)"
    world.agent(f'python -c "{forks}" && fix')

    assert (await world.run(check=CHECK)).is_verified


@pytest.mark.parametrize("stage", ["setup", "check", "proof", "review"])
async def test_any_job_is_held_and_goes_on_under_a_higher_limit(world, stage):
    hog = f"[ -e {world.traces}/raised ] || {{ {HOGS['processes']}; }}"
    world.agent(
        "touch ~/../home/tick; fix", reviewer=f"{hog}; accept" if stage == "review" else "accept"
    )
    options = {
        "setup": {"setup": hog, "check": CHECK},
        "check": {"check": f"{CHECK} && {{ {hog}; }}"},
        "proof": {"check": f"{CHECK} && {{ [ -e ~/tick ] || {hog}; }}"},
        "review": {"check": CHECK, "review": "light"},
    }

    held = await world.run(**options[stage])

    assert held.reason == "processes"
    world.release("raised")
    assert (await world.drive(world.engine.control(held.id, Resume(by="operator")))).is_verified
    assert len(world.runs()) == 1 + (stage == "check")


async def test_a_race_whose_attempts_are_held_is_resumed_as_one(world):
    world.agent(f"[ -e $TRACES/raised ] || {{ {HOGS['processes']}; }}; fix")

    held = await world.run(check=CHECK, race=2)

    assert held.reason == "processes"
    world.release("raised")
    assert (await world.drive(world.engine.control(held.id, Resume(by="operator")))).is_verified
