from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadle_core.errors import Refused
from treadle_core.features.learning.guards import DenyPath
from treadle_core.features.learning.lessons import (
    Decided,
    LessonVersion,
    Observed,
    Proposal,
    Proposed,
    evolve,
    new_lesson,
)
from treadle_core.features.learning.text_heuristics import is_chatter, relation

NOW = datetime(2027, 1, 1, tzinfo=UTC)
GUARD = DenyPath(glob="vendor/")
LOOPS = st.sampled_from(["a", "b", "c", "d"])
PROPOSALS = st.builds(
    Proposal,
    kind=st.sampled_from(["rewording", "contradiction"]),
    text=st.just("Other"),
    evidence=st.just(""),
)


def observed(*kinds):
    return st.builds(Observed, kind=st.sampled_from(kinds), loop=LOOPS)


UNAIDED = observed("held", "contradicted", "repeated", "unused") | st.builds(
    Proposed, loop=LOOPS, proposal=PROPOSALS
)
DECISIONS = st.builds(
    Decided,
    kind=st.sampled_from(["promote", "demote", "remove", "revert", "dismiss", "restate"]),
    by=st.just("U1"),
    guard=st.none(),
    seen=st.none(),
)
ANYTHING = UNAIDED | observed("applied", "held") | DECISIONS


def lesson(**form):
    return new_lesson(
        "R1",
        "shop",
        LessonVersion(text="Leave vendor/ alone", guard=GUARD, **form),
        "U1",
        None,
        NOW,
    )


def after(one, happenings, now=NOW):
    for event in happenings:
        with suppress(Refused):
            one = evolve(one, event, now)
    return one


def used_in(loops, ticks=1):
    for loop in loops:
        yield from [Observed(kind="applied", loop=loop)] * ticks
        yield Observed(kind="held", loop=loop)


@given(st.lists(UNAIDED | DECISIONS, max_size=25))
def test_a_lesson_that_is_never_in_a_prompt_never_gains_confidence(happenings):
    assert after(lesson(), happenings).confidence <= lesson().confidence


@given(st.lists(ANYTHING, max_size=25), LOOPS)
def test_a_contradicted_rule_always_falls(happenings, loop):
    rule = after(lesson(), [*happenings, Decided(kind="restate", by="U1")])

    fallen = evolve(rule, Observed(kind="contradicted", loop=loop), NOW)

    assert (rule.form.stage, fallen.form.stage) == ("rule", "lesson")
    assert evolve(fallen, Observed(kind="held", loop=loop), NOW).confidence < rule.confidence


@given(st.lists(UNAIDED | observed("applied", "held"), max_size=25))
def test_an_agents_words_never_bind_without_a_click(happenings):
    assert after(lesson(), [*happenings, *used_in("abcd")]).form.stage in ("lesson", "retired")


@given(st.lists(ANYTHING, max_size=15), DECISIONS)
def test_one_revert_undoes_any_one_change(happenings, decided):
    before = after(lesson(), happenings)
    changed = after(before, [decided])

    if changed.form != before.form and decided.kind != "revert":
        assert evolve(changed, Decided(kind="revert", by="U1"), NOW).form == before.form


def test_an_operators_words_become_a_rule_after_holding_in_three_loops():
    assert after(lesson(vouched=True), used_in("abb")).form.stage == "lesson"
    assert after(lesson(vouched=True), used_in("abc")).form.stage == "rule"
    assert after(lesson(), used_in("abc")).offer(NOW) == "rule"


def test_a_guard_needs_ten_uses_in_three_loops_and_thirty_quiet_days():
    rule, promote = lesson(stage="rule"), Decided(kind="promote", by="U1")
    assert after(rule, used_in("ab", ticks=9)).offer(NOW) is None
    assert after(rule, used_in("abc", ticks=3)).offer(NOW) is None
    earned = after(rule, used_in("abc", ticks=4))
    assert earned.offer(NOW) == "guard"

    demoted = after(earned, [promote, Decided(kind="demote", by="U1")])

    with pytest.raises(Refused, match="until 31 Jan 2027"):
        evolve(demoted, promote, NOW + timedelta(days=29))
    assert evolve(demoted, promote, NOW + timedelta(days=30)).form.stage == "guard"


@pytest.mark.parametrize(
    ("other", "kin"),
    [
        ("Always install the packages with pnpm!", "same"),
        ("Don't install packages with pnpm", "opposite"),
        ("Install packages with pnpm in CI", "same"),
        ("Install packages with yarn", None),
        ("Keep functions short", None),
    ],
)
def test_near_duplicates_are_told_from_contradictions(other, kin):
    assert relation("Install packages with pnpm", other) == kin


def test_chatter_is_told_from_a_correction():
    assert all(map(is_chatter, ["Thanks!", "ok, looks good :tada:", "👍", "keep going"]))
    assert not any(map(is_chatter, ["use tabs", "no mocks", "Blue"]))


def test_a_negation_that_has_moved_turns_the_meaning_round():
    rule = "Always use tabs, never spaces"

    assert relation(rule, "Never use tabs, always spaces") == "opposite"
    assert relation(rule, "Use tabs and not spaces") == "same"


def test_promoting_a_lesson_never_drops_a_guard_in_silence():
    promote = Decided(kind="promote", by="operator", guard={"kind": "secrets"})

    with pytest.raises(Refused, match="must be a rule"):
        evolve(lesson(), promote, NOW)
