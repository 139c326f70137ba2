import pytest

from tests.harness.rules import protected_change, start
from treadle_core.loop.events import Approve, Reject, Resume


@pytest.mark.parametrize(
    ("only_adds_test_lines", "passes_with_originals", "phase", "reason"),
    [
        (True, True, "done", None),
        (True, False, "waiting", "approval"),
        (False, True, "waiting", "approval"),
        (False, False, "waiting", "approval"),
    ],
)
def test_only_added_test_lines_that_the_pass_does_not_depend_on_need_no_approval(
    only_adds_test_lines, passes_with_originals, phase, reason
):
    change = protected_change(
        only_adds_test_lines=only_adds_test_lines, passes_with_originals=passes_with_originals
    )

    loop = start().prove_a_fix(protected=change)

    assert (loop.phase, loop.reason) == (phase, reason)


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
