from decimal import Decimal

import pytest

from tests.harness.world import CHECK, ticks
from treadle_core.engine.rewind_and_fork import snapshot
from treadle_core.errors import Refused
from treadle_core.features.metric.state import MetricState, progress_of
from treadle_core.loop.events import Resume, Rewind, Stop

FILES = {"app.txt": "fixed\n", "score": "100\n", "bench.sh": "#!/bin/sh\ncat score\n"}
LOWER = {"metric": "./bench.sh", "minimize": True, "check": CHECK}


def verdicts(loop):
    return [trial.why_dropped or trial.best for trial in progress_of(loop).trials]


async def test_only_a_kept_tick_reaches_the_branch_and_the_agent_hears_of_a_dropped_one(world):
    repo = world.project(FILES)
    world.agent(ticks("echo 80 > score", "echo 90 > score; touch stray", "claim done"))

    loop = await world.run(**LOWER, max_ticks=3)

    assert (loop.state.kind, loop.state.evidence) == ("done", "measured")
    assert verdicts(loop) == [80, "90 is no better than 80", "it changed nothing"]
    assert repo.git("log", "--format=%b", f"main..{loop.branch}").count("from 100 to 80") == 1
    assert "stray" not in repo.files(loop.branch)
    told = "Treadle dropped tick 2: 90 is no better than 80. It had changed score, stray."
    assert told in world.prompt(loop, 3)
    assert told in loop.notes.text


async def test_noise_on_an_unchanged_base_is_no_gain(world):
    noisy = (
        f"echo >> {world.traces}/n; [ $(wc -l < {world.traces}/n) -le 5 ] && echo 102 || echo 98"
    )
    world.project(FILES)
    world.agent("true")

    loop = await world.run(metric=noisy, minimize=True, target=99, max_ticks=1)

    assert (loop.phase, progress_of(loop).best) == ("exhausted", 102)


async def test_a_gain_that_the_base_shows_too_is_no_gain(world):
    drifting = f"test -e {world.traces}/runs && echo 50 || echo 102"
    world.project(FILES)
    world.agent("progress")

    loop = await world.run(metric=drifting, minimize=True, target=99, max_ticks=1)

    assert (loop.phase, progress_of(loop).start.value, progress_of(loop).best) == (
        "exhausted",
        50,
        50,
    )


async def test_a_loop_that_meets_its_target_is_measured_three_more_times(world):
    world.project({**FILES, "bench.sh": f"#!/bin/sh\necho >> {world.traces}/n; cat score\n"})
    world.agent("echo 102 > score")

    loop = await world.run(metric="./bench.sh", maximize=True, target=102)

    assert (loop.state.kind, loop.budget.ticks) == ("done", 1)
    assert loop.proof.values == (progress_of(loop).best,) * 3 == (102,) * 3
    # At the start, after the tick, and in the last proof, in turn with the base.
    assert (world.traces / "n").read_text().count("\n") == 5 + 3 + 2 * 3


async def test_the_first_runs_give_the_noise_and_one_lucky_run_is_no_gain(world):
    # The first five runs span 4. Later ones add what the agent asks for, in turn.
    runner = f"""#!/bin/bash
        echo >> {world.traces}/n; n=$(wc -l < {world.traces}/n); luck=($(cat luck))
        echo $(($(cat score) + (n <= 5 ? n - 3 : luck[n % 3])))"""
    world.project({**FILES, "bench.sh": runner, "luck": "0 0 0"})
    world.agent("echo -50 0 0 > luck")

    loop = await world.run(**LOWER, max_ticks=1)

    assert (progress_of(loop).start.value, progress_of(loop).start.noise) == (100, 4)
    assert verdicts(loop) == ["100 is no better than 100"]


async def test_nothing_outside_the_commit_or_in_the_metrics_scripts_can_move_the_number(world):
    runner = "#!/bin/sh\ncat cache 2>/dev/null || cat score\n"
    world.project({**FILES, ".gitignore": "cache\n", "tests/bench.sh": runner})
    world.agent(
        ticks(
            "echo 1 > cache; progress",
            "echo 'echo 1' >> tests/bench.sh",
            "rm score",
            "touch tests/timeit.py",
        )
    )

    loop = await world.run(**LOWER | {"metric": "tests/bench.sh"}, max_ticks=4)

    assert verdicts(loop) == [
        "100 is no better than 100",
        "it changed tests/bench.sh, which is protected",
        "on a fresh checkout, `tests/bench.sh` failed with exit status 1",
        "it changed tests/timeit.py, which is protected",
    ]
    assert (loop.state.kind, loop.checkpoint.stat.files) == ("exhausted", 0)


@pytest.mark.parametrize("command", ["echo 12 ms", "echo nan", "true", "echo 1; false"])
async def test_a_metric_that_gives_no_number_fails_before_any_spend(world, command):
    world.project(FILES)
    world.agent("true")

    loop = await world.run(metric=command, minimize=True)

    assert (loop.reason, world.runs()) == ("metric", [])


async def test_stop_keeps_unmeasured_work_off_the_branch_and_resume_takes_it_up(world):
    repo = world.project(FILES)
    world.agent(ticks("echo 70 > score; signal working; sleep 60", "progress"))
    async with world.driving():
        loop = world.start(**LOWER, max_ticks=2)
        await world.signalled("working")
        world.engine.control(loop.id, Stop(by="operator"))
        await world.at_rest(loop)
        assert repo.read(loop.branch, "score") == "100"

        world.engine.control(loop.id, Resume(by="operator"))
        await world.at_rest(loop)

    assert repo.git("log", "--format=%b", f"main..{loop.branch}").count("from 100 to 70") == 1


async def test_going_back_to_a_dropped_tick_brings_the_best_code_of_that_time(world):
    repo = world.project(FILES)
    world.agent(ticks("echo 80 > score", "echo 99 > score", "echo 60 > score"))
    loop = await world.run(**LOWER, max_ticks=3)

    world.engine.control(loop.id, Rewind(by="op", to=snapshot(world.engine, loop, 2)))
    loop = await world.drive(loop)

    assert (repo.read(loop.branch, "score"), progress_of(loop).best) == ("80", 80)


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "x"},
        {"metric": "x", "minimize": True, "maximize": True},
        {"target": Decimal(0)},
        {"maximize": True},
    ],
)
async def test_half_a_metric_is_refused(world, options):
    world.agent("true")
    with pytest.raises(Refused, match="--metric"):
        world.start(**options)


async def test_a_file_that_no_commit_could_hold_goes_with_its_dropped_tick(world):
    world.project(FILES)
    world.agent(ticks("echo 90 > score; truncate -s 200M profile", "echo 50 > score"))

    assert (await world.run(**LOWER, max_ticks=2))[MetricState].progress.best == 50


async def test_a_conflict_is_resolved_although_the_new_base_is_slower(world, hub):
    hub.push(
        "main", FILES | {"load": "0", "bench.sh": "#!/bin/sh\nexpr $(cat score) + $(cat load)"}
    )
    hub.clone.git("pull", str(hub.bare), "main")
    world.agent("echo 50 > score")
    async with world.driving():
        loop = await world.at_rest(world.start(**LOWER, target=50, ship=True))
        hub.push("main", {"score": "99\n", "load": "5"})
        loop = await world.until(loop, lambda now: now.is_at_rest and now.budget.ticks > 1)

    assert (loop.reason, progress_of(loop).best, loop.budget.ticks) == ("pull_request", 55, 2)
