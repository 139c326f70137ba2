import pytest

from tests.harness.rules import protected_change, start
from treadle_core.errors import Refused
from treadle_core.features.review.state import why_unreviewed
from treadle_core.loop.events import Approve, Held, Reject, Resume, Say
from treadle_core.loop.evidence import Concern
from treadle_core.loop.outcomes import Crashed
from treadle_core.loop.states import BudgetHold

CRASHED = Crashed(detail="It exited with 1.")


def test_an_unchanged_commit_keeps_its_verdict():
    loop = start(review="light").prove_a_fix().review("revise")

    for _ in range(3):
        loop.idle_tick("done", passes=True).prove()

    assert loop.critique().reason == "stalled"


@pytest.mark.parametrize(
    ("decisions", "phase", "reason"),
    [
        ("accept revise accept", "done", None),
        ("accept revise revise", "exhausted", "ticks"),
        ("accept accept reject", "waiting", "review"),
        ("reject", "waiting", "review"),
    ],
)
def test_a_full_review_needs_two_accepts_and_no_reject(decisions, phase, reason):
    loop = start(review="full", max_ticks=1).prove_a_fix()

    for decision in decisions.split():
        loop.review(decision)

    assert (loop.phase, loop.reason) == (phase, reason)


def test_no_verdict_is_tried_once_more_and_is_never_an_accept():
    loop = start(review="light").prove_a_fix()

    loop.review(None).review(None)

    assert loop.state.reason.why == "no_verdict"


def test_only_an_operators_decision_clears_a_reject():
    loop = start(review="light").prove_a_fix().review("reject")
    first_turn = loop.turn

    assert loop.operator(Say, text="carry on").reason == "review"
    with pytest.raises(Refused):
        loop.operator(Resume)
    loop.operator(Reject, why="They are right").prove_a_fix().review("reject")
    assert (loop.reason, loop.budget.ticks) == ("review", 2)
    with pytest.raises(Refused, match="moved on"):
        loop.operator(Approve, seen=first_turn)
    assert loop.operator(Approve, seen=loop.turn).phase == "done"


def test_a_fifth_round_waits_for_the_operator():
    loop = start(review="light")

    for _ in range(5):
        loop.prove_a_fix().review("revise")

    assert (loop.state.reason.why, loop.budget.ticks) == ("rounds", 5)


def test_a_review_is_charged_and_waits_when_there_is_no_money_for_it():
    loop = start(review="light", max_ticks=1, max_cost=5).prove_a_fix(cost=5)
    assert (loop.admit().reason, loop.wakes_at) == ("budget", None)

    loop.operator(Resume, max_cost=6).review("accept", cost=0.5)

    assert (loop.is_verified, loop.cost) == (True, 5.5)


def test_a_message_during_the_review_does_not_carry_the_loop_past_a_reject():
    loop = start(review="light").prove_a_fix().admit()

    loop.operator(Say, text="thanks").review("reject")

    assert (loop.reason, loop.budget.ticks) == ("review", 1)


def test_a_second_press_of_accept_anyway_does_not_approve_a_protected_change():
    loop = start(review="light").prove_a_fix(protected=protected_change()).review("reject")
    assert loop.reason == "review"
    press = Approve(by="operator", seen=loop.turn)

    assert loop.send(press).reason == "approval"
    with pytest.raises(Refused, match="moved on"):
        loop.send(press)


def test_a_critic_looks_once_before_a_stall_and_its_advice_earns_one_tick():
    loop = start().idle_tick().idle_tick().idle_tick()

    loop.critique(text="Try the other door", is_explicit=True).idle_tick()

    assert (loop.reason, loop.budget.ticks) == ("stalled", 4)


@pytest.mark.parametrize("answer", [{"text": "Hmm"}, {"end": CRASHED}])
def test_a_critic_that_only_prints_or_fails_earns_no_tick(answer):
    loop = start().idle_tick().idle_tick().idle_tick()

    loop.critique(**answer)

    assert (loop.reason, loop.budget.ticks) == ("stalled", 3)


def test_a_critic_may_call_for_the_operator():
    loop = start(critique_every=1).tick()

    loop.critique(question="Is this goal possible?")

    assert (loop.state.reason.text, loop.budget.ticks) == ("Is this goal possible?", 1)


def test_a_failing_critic_never_harms_the_loop():
    loop = start(critique_every=1)
    for _ in range(4):
        loop.tick().critique(end=CRASHED)

    loop.prove_a_fix()

    assert (loop.is_verified, loop.budget.ticks) == (True, 5)


CONCERN = Concern(path="app.py", line=1, text="It knows the test.")


def test_a_second_reader_reads_each_result():
    loop = start(second_reader=True).prove_a_fix().review("revise").prove_a_fix().review("accept")

    assert (loop.is_verified, why_unreviewed(loop.now)) == (True, None)


def test_a_loop_ends_without_a_second_reader_that_gives_no_verdict():
    loop = start(second_reader=True).prove_a_fix().review(None).review(None)

    assert (loop.is_verified, why_unreviewed(loop.now)) == (True, "no_verdict")


def test_a_loop_ends_without_a_second_reader_that_it_cannot_pay():
    short = start(second_reader=True).prove_a_fix(cost=3)
    capped = start(second_reader=True).prove_a_fix().send(Held(hold=BudgetHold()))

    assert [(x.is_verified, why_unreviewed(x.now)) for x in (short, capped)] == [
        (True, "no_money")
    ] * 2


@pytest.mark.parametrize("second_reader", [True, False])
def test_only_an_accept_or_an_operator_clears_a_concern(second_reader):
    unread = (
        start(second_reader=second_reader).prove_a_fix(concerns=[CONCERN]).review(None).review(None)
    )
    unpaid = start(second_reader=second_reader).prove_a_fix(concerns=[CONCERN], cost=5)
    accepted = start(second_reader=second_reader).prove_a_fix(concerns=[CONCERN]).review("accept")

    assert (unread.reason, unpaid.reason, accepted.is_verified) == ("review", "budget", True)
    assert unread.operator(Approve).is_verified
