"""When another tick is not worth its cost."""

from decimal import Decimal

import pytest

from tests.harness.rules import commit, start
from treadle_core.errors import Refused
from treadle_core.loop.events import Approve, Resume


def test_no_tick_starts_that_the_last_ones_cost_says_will_not_fit():
    loop = start(max_cost=5).tick(cost=4.90)
    assert (loop.reason, loop.cost, loop.budget.ticks) == ("cost", Decimal("4.90"), 1)

    with pytest.raises(Refused, match="--max-cost 11"):
        loop.operator(Resume)
    loop.operator(Resume, max_cost=10).tick(cost=4.90)

    assert (loop.reason, loop.cost) == ("cost", Decimal("9.80"))


@pytest.mark.parametrize(
    "notes",
    [[None] * 3, ["Still waiting."] * 3, [f"Ruled out idea {number}" for number in range(6)]],
    ids=["no notes", "the same note", "new notes"],
)
def test_ticks_that_bring_no_new_code_stall_the_loop(notes):
    loop = start()
    for note in notes:
        loop.idle_tick(note=note)

    loop.critique()

    assert (loop.reason, loop.budget.ticks) == ("stalled", len(notes))


def test_code_that_was_seen_before_is_not_new():
    loop = start()
    for tree in "ababa":
        loop.tick(code=commit(tree=tree))

    loop.critique()

    assert (loop.reason, loop.budget.ticks) == ("stalled", 5)


def test_a_stalled_loop_can_be_told_to_go_on():
    loop = start().idle_tick().idle_tick().idle_tick().critique()
    assert loop.reason == "stalled"

    loop.operator(Approve).idle_tick().prove_a_fix()

    assert loop.phase == "done"
