import pytest

from tests.harness.rules import protected_change, start
from treadle_core.features.learning.state import GuardAdded
from treadle_core.loop.events import Approve, Reject, Resume


@pytest.mark.parametrize(("is_harmless", "reason"), [(True, None), (False, "approval")])
def test_only_a_real_question_needs_approval(is_harmless, reason):
    loop = start().prove_a_fix(protected=protected_change(is_harmless=is_harmless))

    assert (loop.is_verified, loop.reason) == (is_harmless, reason)


def test_an_approved_change_to_the_red_test_itself_is_done_and_not_verified():
    loop = start().prove_a_fix(protected=protected_change(), on_base="rewritten")

    assert (loop.operator(Approve).phase, loop.is_verified) == ("done", False)


def test_a_guard_that_is_added_while_it_waits_is_held_against_it_after_approval():
    loop = start().prove_a_fix(protected=protected_change()).send(GuardAdded())

    loop.operator(Approve).prove(breaches=["It breaks the rule."])

    assert (loop.phase, loop.next_job.kind) == ("queued", "tick")


def test_an_approval_holds_for_one_commit():
    loop = start().prove_a_fix(protected=protected_change())
    assert loop.operator(Approve).phase == "done"

    loop.operator(Resume).prove_a_fix(protected=protected_change())

    assert loop.reason == "approval"


def test_reject_goes_on_from_the_commit_that_undoes_the_change():
    change = protected_change()
    loop = start().prove_a_fix(protected=change)

    loop.operator(Reject)

    assert (loop.checkpoint, loop.proof) == (change.undone, None)
    assert loop.prove_a_fix().is_verified
