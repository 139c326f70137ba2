import pytest

from tests.harness.rules import DrivenLoop, new_loop
from treadle_core.features.metric.state import Metric, progress_of


def start_at_100(*, minimize=True, target=None, noise=0, **options):
    metric = Metric(command="./bench.sh", minimize=minimize, target=target)
    return DrivenLoop(new_loop(metric=metric, **options)).prepare(passes=True, noise=noise)


def verdicts(loop):
    return [trial.why_dropped or trial.best for trial in progress_of(loop).trials]


def ending(loop):
    return loop.phase, loop.reason, loop.budget.ticks


def test_dropped_ticks_are_no_stall_and_five_in_a_row_end_a_loop_that_improved():
    loop = start_at_100().measure_a_change(80).measure_a_change(90)
    loop.idle_tick("done", passes=True)
    for _ in range(3):
        loop.idle_tick(passes=True)

    loop.prove(80)

    assert (loop.phase, loop.state.evidence, loop.budget.ticks) == ("done", "measured", 6)
    assert verdicts(loop) == [80, "90 is no better than 80", *["it changed nothing"] * 4]


def test_five_dropped_ticks_with_no_gain_are_a_plateau():
    loop = start_at_100()
    for _ in range(5):
        loop.idle_tick(passes=True)

    assert ending(loop.prove(100)) == ("exhausted", "plateau", 5)


def test_it_is_done_on_its_target():
    loop = start_at_100(minimize=False, target=102)

    loop.measure_a_change(101).measure_a_change(102).prove(102)

    assert ending(loop) == ("done", None, 2)


def test_a_target_that_is_met_at_the_start_takes_no_tick():
    assert ending(start_at_100(target=100).prove(100)) == ("done", None, 0)


@pytest.mark.parametrize(
    ("target", "expected"), [(None, ("done", None, 1)), (9, ("exhausted", "ticks", 1))]
)
def test_at_its_limit_any_gain_is_done_unless_it_has_a_target(target, expected):
    loop = start_at_100(target=target, max_ticks=1)

    assert ending(loop.measure_a_change(50).prove(50)) == expected


def test_a_gain_must_pass_the_noise_in_every_run():
    loop = start_at_100(noise=4)

    loop.measure_a_change(96).measure_a_change(50, 100).measure_a_change(95, 95, 95)

    assert verdicts(loop) == [
        "96 beats 100 by less than runs of the same code differ",
        "100 is no better than 100",
        95,
    ]


def test_a_metric_that_has_shrunk_below_its_first_noise_can_still_improve():
    loop = start_at_100(noise=30, target=1)

    loop.measure_a_change(8).measure_a_change(5).measure_a_change(1)

    assert verdicts(loop) == [8, "5 beats 8 by less than runs of the same code differ", 1]


def test_a_gain_that_is_gone_when_measured_again_is_not_done():
    loop = start_at_100(max_ticks=1).measure_a_change(50)

    loop.prove(100)

    assert (loop.phase, progress_of(loop).best) == ("exhausted", 100)


def test_a_tick_that_answers_a_reviewer_need_only_be_no_worse():
    loop = start_at_100(target=50, review="light").measure_a_change(50).prove(50).review("revise")
    sent_back = loop.checkpoint

    assert loop.measure_a_change(60).workpiece == sent_back
    loop.measure_a_change(50).prove(50).review("accept")

    assert (loop.phase, verdicts(loop)) == ("done", [50, "60 is no better than 50", 50])
    assert loop.delivery.commit == progress_of(loop).trials[2].checkpoint.commit != sent_back.commit
