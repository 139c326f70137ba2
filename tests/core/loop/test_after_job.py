"""What follows a tick or a proof."""

import pytest

from tests.harness.rules import RETURNED, DrivenLoop, commit, new_loop, start
from treadle_bot.views.reports import report
from treadle_core.loop.events import Say
from treadle_core.loop.evidence import CheckRun
from treadle_core.loop.notes import Notes
from treadle_core.loop.outcomes import Crashed, Interrupted, Ticked, TimedOut
from treadle_core.loop.states import Tick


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


def test_a_message_in_the_last_tick_does_not_cost_the_proof():
    loop = start(max_ticks=1).admit().operator(Say, text="thanks!")
    green = CheckRun(command="check", exit_code=0, output="")
    ticked = Ticked(
        end=RETURNED, checkpoint=commit(), notes=Notes(text="", status="done"), check=green
    )

    loop.finish(Tick, ticked).prove()

    assert (loop.is_verified, len(loop.unread)) == (True, 1)
    assert "The agent has not read 1 message yet, and will if you resume." in [
        span for part in report(loop.now).parts for span in getattr(part, "spans", ())
    ]


def test_a_check_is_not_kept_beside_a_commit_that_it_never_saw():
    loop = start().tick(passes=True)

    loop.finish(Tick, Ticked(end=Interrupted(), checkpoint=commit(), notes=loop.notes))

    assert loop.check is None


def test_a_proof_that_never_tried_the_base_is_made_again():
    loop = start().prove_a_fix(on_base=None)

    assert loop.prove().is_verified
