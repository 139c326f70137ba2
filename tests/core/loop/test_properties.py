"""Any order of any events, against what must always hold."""

from collections import defaultdict
from contextlib import suppress

import pytest

from tests.harness.random_loops import NOW, RandomLoops, situation
from treadle_core.errors import Refused
from treadle_core.features.children.state import ChildrenState
from treadle_core.features.review.state import Reviewed, ReviewSpec
from treadle_core.features.shipping.state import ShippingSpec, ShippingState
from treadle_core.loop.events import Approve, Finished, Rewind, Stop
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Proved
from treadle_core.loop.state_machine import advance, notices
from treadle_core.loop.states import Done, Running

WORK = ("prepare", "tick", "prove", "review", "critique", "ship", "refresh")


@pytest.fixture(scope="module")
def histories():
    """Each is a list of (loop before, event, loop after)."""
    found = []
    for seed in range(900):
        randomly, history = RandomLoops(seed), []
        loop = randomly.loop()
        for _ in range(90):
            event = randomly.event(loop)
            with suppress(Refused):
                history.append((loop, event, loop := advance(loop, event, NOW)))
        found.append(history)
    return found


@pytest.fixture(scope="module")
def steps(histories):
    return [step for history in histories for step in history]


def test_every_situation_can_be_reached_and_left(steps):
    expected = {
        *(f"queued {job}" for job in WORK),
        *(f"running {job}" for job in (*WORK, "hand_over", "go_back", "reflect")),
        *(f"waiting {why}" for why in ("question", "approval", "baseline", "stalled")),
        *(f"waiting {why}" for why in ("rate_limit", "outage", "budget", "halted")),
        *("waiting memory", "waiting network"),
        *(f"done {how}" for how in ("verified", "still_passes", "agents_word")),
        *("done flaky", "done rewritten"),
        *("exhausted ticks", "exhausted cost", "stopped", "failed"),
        *(f"waiting {why}" for why in ("children", "review", "shipping", "remote", "pull_request")),
        "paused",
    }
    moves = {(situation(before), situation(after)) for before, _, after in steps}

    assert {after for before, after in moves if before != after} == expected
    assert {before for before, after in moves if before != after} == expected


def test_no_tick_starts_past_a_limit(steps):
    starts = [
        after.budget
        for before, _, after in steps
        if after.jobs > before.jobs and situation(after) == "running tick"
    ]

    assert len(starts) > 1000
    for budget in starts:
        assert budget.ticks < budget.max_ticks
        assert budget.spent < budget.max_cost
        assert budget.spent + budget.lent + budget.expected <= budget.max_cost
    assert all(after.budget.ticks <= after.budget.max_ticks for _, _, after in steps)


def test_each_job_is_charged_exactly_once(steps):
    for before, event, after in steps:
        is_due = isinstance(event, Finished) and event.job == before.jobs
        is_work = isinstance(before.state, Running) and before.state.job.kind != "hand_over"
        charge = event.cost.usd if is_due and is_work and event.cost else 0
        assert after.budget.spent == before.budget.spent + charge


def test_done_needs_a_passing_proof_of_that_very_commit(histories):
    verified = 0
    for history in histories:
        proofs, approved = {}, set()
        for before, event, after in history:
            match event:
                case Finished(job=before.jobs, outcome=Proved(proof=proof)):
                    proofs[proof.commit] = proof
                case Approve() if before.reason == "approval":
                    approved.add(before.checkpoint.commit)
            if isinstance(after.state, Done):
                assert not after[ChildrenState].live
                proof = proofs[after.checkpoint.commit]
                assert proof.passed
                assert after.delivery.commit == proof.commit
                assert not after.unread or after.budget.limit_hit
                if proof.has_a_question:
                    assert proof.commit in approved
            if after.is_verified:
                verified += 1
                assert proof.run.passed
                assert proof.on_base == "red" or proof.new_tests_fail_on_base
                assert after.checkpoint.stat.files
    assert verified > 100


def test_no_commit_is_shipped_or_done_without_its_own_gates(histories):
    """Judged from the events alone, and not from what the loop has recorded."""
    shipped = 0
    for history in histories:
        proofs, said, waived, approved = {}, defaultdict(list), set(), set()
        for before, event, after in history:
            commit = before.checkpoint and before.checkpoint.commit
            match event:
                case Finished(job=before.jobs, outcome=Proved(proof=proof)):
                    proofs[proof.commit] = proof
                case Finished(job=before.jobs, outcome=Reviewed(verdict=verdict)) if verdict:
                    said[commit].append(verdict.decision)
                case Approve() if before.reason in ("review", "approval"):
                    (waived if before.reason == "review" else approved).add(commit)
            is_shipping = situation(after) == "running ship" and after.jobs > before.jobs
            shipped += is_shipping
            if is_shipping or (after.state.kind == "done" and after.checkpoint.stat.files):
                commit, proof = after.checkpoint.commit, proofs[after.checkpoint.commit]
                assert proof.passed
                assert commit in approved or not proof.has_a_question
                if commit not in waived and (needed := accepts_needed(after, proof)):
                    assert said[commit].count("accept") >= needed
                    assert "reject" not in said[commit]
    assert shipped > 20


def accepts_needed(loop, proof):
    is_risky = not loop.spec.check or loop.checkpoint.stat.added > 400 or proof.touches_sensitive
    if loop.spec[ReviewSpec].min_level == "full" or (loop.spec[ShippingSpec].target and is_risky):
        return 2
    is_asked_for = loop.spec[ReviewSpec].min_level == "light" or loop.spec[ShippingSpec].target
    return int(bool(is_asked_for or proof.concerns))


def test_a_loop_holds_no_check_or_proof_of_another_commit(steps):
    held = [
        (one.commit, after.commit)
        for *_, after in steps
        for one in (after.check, after.proof)
        if one
    ]

    assert len(held) > 1000
    assert all(measured == present for measured, present in held)


def test_no_review_starts_without_money_for_it(steps):
    for before, _, after in steps:
        if after.jobs > before.jobs and situation(after) in ("running review", "running critique"):
            assert after.budget.left > 0


def test_no_tick_starts_while_a_pause_is_pending(steps):
    for before, _, after in steps:
        if after.jobs > before.jobs and situation(after) == "running tick":
            assert not after.will_pause


def test_after_stop_nothing_runs_or_succeeds_until_a_resume(histories):
    for history in histories:
        is_stopped = False
        for before, event, after in history:
            is_stop = isinstance(event, Stop) and situation(before) != "running reflect"
            is_stopped = is_stop or (is_stopped and not before.has_ended)
            if is_stopped:
                assert after.is_winding_down or after.state.kind in ("stopped", "failed")


def test_every_ending_and_every_wait_for_a_person_is_announced_once(steps):
    for before, _, after in steps:
        if after.has_ended or after.needs_a_person:
            is_a_merge = after[ShippingState].is_merged > before[ShippingState].is_merged
            assert ("rest" in notices(before, after)) == (after.state != before.state or is_a_merge)


def test_every_loop_survives_being_stored(steps):
    for _, _, loop in steps[::50]:
        assert Loop.model_validate_json(loop.model_dump_json()) == loop


def test_a_loop_rests_only_for_a_reason_that_still_holds(steps):
    for before, _, after in steps:
        if after.state.kind == "exhausted" and not before.has_ended:
            assert after.budget.limit_hit
        if after.state.kind == "paused" and before.is_winding_down:
            assert before.will_pause


def test_a_hold_of_a_new_kind_is_always_announced(histories):
    for history in histories:
        last = None
        for before, _, after in history:
            if after.hold and after.state != before.state:
                assert after.hold.kind == last or "rest" in notices(before, after)
            last = after.last_hold if after.hold or not after.is_winding_down else last


def test_nothing_that_a_reflector_does_changes_the_ending(steps):
    ends = [
        (before.state.job.then, after.state)
        for before, event, after in steps
        if situation(before) == "running reflect" and after.has_ended and not before.is_stopping
    ]

    assert len(ends) > 50
    assert all(decided == reached for decided, reached in ends)


def test_no_rewind_is_taken_while_newer_commits_are_merged_in(steps):
    merging = [event for before, event, _ in steps if situation(before) == "running refresh"]

    assert merging
    assert not any(isinstance(event, Rewind) for event in merging)
