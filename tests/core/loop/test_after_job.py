"""What follows a tick or a proof."""

import pytest

from tests.harness.rules import DrivenLoop, commit, new_loop, start
from treadle_core.loop.events import Say
from treadle_core.loop.outcomes import Crashed, TimedOut


def test_the_last_tick_is_still_proved():
    loop = start(has_own_check=True, max_ticks=1)

    assert loop.tick(passes=True).prove().is_verified


def test_a_check_of_its_own_does_not_end_a_loop_that_is_blocked_or_adds_tests():
    loop = start(has_own_check=True, max_ticks=2)

    loop.tick(passes=True, asks="Is this right?")
    assert (loop.reason, loop.state.reason.text) == ("question", "Is this right?")

    loop.operator(Say, text="Yes").tick(passes=True, code=commit(adds_tests=True))
    assert loop.phase == "exhausted"


@pytest.mark.parametrize(
    ("check", "passed_at_first", "new_tests_fail_on_base", "evidence"),
    [
        ("check", False, False, "verified"),
        ("check", True, True, "verified"),
        ("check", True, False, "still_passes"),
        (None, False, False, "agents_word"),
    ],
)
def test_verified_means_red_to_green(check, passed_at_first, new_tests_fail_on_base, evidence):
    loop = DrivenLoop(new_loop(check=check)).prepare(passes=passed_at_first)

    loop.prove_a_fix(new_tests_fail_on_base=new_tests_fail_on_base)

    assert loop.state.evidence == evidence


def test_three_failed_ticks_in_a_row_fail_the_loop_with_the_last_output():
    loop, crash = start(), Crashed(detail="It exited with 7.")
    loop.tick(end=crash).tick()

    for number in (3, 4, 5):
        loop.tick(end=crash, output=f"Broke in {number}")

    assert (loop.phase, loop.reason, loop.state.output) == ("failed", "agent", "Broke in 5")


def test_ticks_that_run_out_of_time_are_counted_but_do_not_fail_the_loop():
    loop = start()
    for _ in range(3):
        loop.tick(end=TimedOut())

    loop.prove_a_fix()

    assert (loop.phase, loop.budget.ticks) == ("done", 4)
