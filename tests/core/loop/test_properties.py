"""Any order of any events, against what must always hold."""

import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from treadle_core.loop import events as e
from treadle_core.loop import outcomes as o
from treadle_core.loop import states as s
from treadle_core.loop.budget import Budget, Cost
from treadle_core.loop.evidence import (
    Baseline,
    Checkpoint,
    CheckRun,
    Delivery,
    Proof,
    ProtectedChange,
)
from treadle_core.loop.model import Child, Loop
from treadle_core.loop.notes import Notes, Snapshot
from treadle_core.loop.rules import advance, notices
from treadle_core.loop.spec import Spec
from treadle_core.origin import Origin
from treadle_core.refusal import Refused

NOW = datetime(2027, 1, 1, tzinfo=UTC)
LATER = NOW + timedelta(hours=1)
HOLDS = [s.Hold(kind="halted"), s.Hold(kind="budget", until=LATER)]
ENDS = [
    *[o.Returned()] * 6,
    *[o.Crashed(detail="")] * 3,
    *[o.Interrupted()] * 2,
    o.TimedOut(),
    o.OutOfMoney(daily=True),
    o.RateLimited(until=LATER),
    o.Outage(detail=""),
    o.Failed(cause="credentials", detail=""),
]


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def loop(self):
        check = self.choice(["check", "check", None])
        return Loop(
            id="k3f9x2",
            origin=Origin(user="U1"),
            spec=Spec(goal="goal", check=check, has_own_check=self.chance(0.5)),
            budget=Budget(max_ticks=self.randint(1, 9), max_cost=Decimal(self.randint(1, 9))),
            notes=Notes(text=""),
            created_at=NOW,
            since=NOW,
        )

    def event(self, loop):
        if self.chance(0.75) and isinstance(loop.state, s.Queued):
            return e.Admitted()
        if self.chance(0.75) and isinstance(loop.state, s.Running):
            cost = Cost(usd=Decimal(self.randint(0, 15)) / 10, metered=self.chance(0.5))
            job = loop.jobs - self.chance(0.05)
            return e.Finished(job=job, outcome=self.outcome(loop), cost=self.choice([cost, None]))
        return self.choice(self.interventions(loop))

    def interventions(self, loop):
        seen = self.choice([None, loop.jobs, loop.jobs - 1])
        return [
            e.Admitted(),
            e.Released(),
            e.Held(hold=self.choice(HOLDS)),
            e.Finished(job=loop.jobs - 1, outcome=o.Interrupted()),
            e.Stop(by="U1"),
            e.Approve(by="U1", seen=seen),
            e.Reject(by="U1", seen=seen),
            e.Say(by="U1", text="hello", source="post"),
            e.Edited(source="post", text=self.choice(["goodbye", None])),
            e.Pause(by="U1"),
            e.Reminded(),
            *self.once_under_way(loop),
            e.Resume(by="U1", max_ticks=self.randint(1, 15), max_cost=self.randint(1, 15)),
        ]

    def once_under_way(self, loop):
        if loop.baseline:
            start = Snapshot(
                tick=0, checkpoint=loop.baseline.start, notes=Notes(text=""), check=None
            )
            yield e.Rewind(by="U1", to=start)
        if situation(loop) == "running tick" and loop.budget.left > 1:
            yield e.ChildStarted(child=Child(id=str(len(loop.children)), goal="", lent=1))
        for child in loop.live_children:
            yield e.ChildEnded(id=child.id, spent=0, report="Ended.")

    def outcome(self, loop):
        if self.chance(0.08):
            return self.choice([o.Interrupted()] * 3 + [o.Failed(cause="setup", detail="")])
        match loop.state.job:
            case s.Prepare():
                start = Checkpoint(commit="base", tree="base")
                return o.Prepared(baseline=Baseline(start=start, check=self.check(loop, 0.3)))
            case s.Tick():
                return self.tick(loop)
            case s.Prove():
                return o.Proved(proof=self.proof(loop))
            case s.GoBack():
                return o.WentBack(checkpoint=self.checkpoint())
            case s.HandOver():
                commit = loop.checkpoint.commit
                return o.HandedOver(delivery=Delivery(commit=commit, form="branch", branch="b"))

    def check(self, loop, passes):
        code, no_tests = int(not self.chance(passes)), self.chance(0.1)
        return loop.spec.check and CheckRun(
            command="check", exit_code=code, output="", ran_no_tests=no_tests
        )

    def checkpoint(self):
        name = f"c{self.getrandbits(32)}"
        return Checkpoint(commit=name, tree=name, adds_tests=self.chance(0.2))

    def tick(self, loop):
        status = self.choice(["in-progress"] * 4 + ["done", "done", "blocked"])
        return o.Ticked(
            end=self.choice(ENDS),
            checkpoint=self.checkpoint() if self.chance(0.4) else loop.checkpoint,
            notes=Notes(text="", status=status, question="?" if status == "blocked" else None),
            check=self.check(loop, 0.4),
            messages_read=[message.number for message in loop.unread if self.chance(0.8)],
        )

    def proof(self, loop):
        change = ProtectedChange(
            paths=("test",),
            diff="",
            only_adds_test_lines=self.chance(0.5),
            passes_with_originals=self.chance(0.5),
            undone=self.checkpoint(),
        )
        return Proof(
            commit=loop.checkpoint.commit if self.chance(0.9) else "another",
            run=self.check(loop, 0.7),
            protected=self.choice([change, None]),
            new_tests_fail_on_base=self.chance(0.2),
        )


@pytest.fixture(scope="module")
def histories():
    """Each is a list of (loop before, event, loop after)."""
    found = []
    for seed in range(2000):
        dice, history = Dice(seed), []
        loop = dice.loop()
        for _ in range(60):
            event = dice.event(loop)
            with suppress(Refused):
                history.append((loop, event, loop := advance(loop, event, NOW)))
        found.append(history)
    return found


@pytest.fixture(scope="module")
def steps(histories):
    return [step for history in histories for step in history]


def situation(loop):
    state = loop.state
    if isinstance(state, s.Queued | s.Running):
        return f"{state.kind} {state.job.kind}"
    detail = state.evidence if isinstance(state, s.Done) else loop.reason
    return (
        state.kind
        if isinstance(state, o.Failed | s.Stopped | s.Paused)
        else f"{state.kind} {detail}"
    )


def test_every_situation_can_be_reached_and_left(steps):
    expected = {
        *(f"queued {job}" for job in ("prepare", "tick", "prove")),
        *(f"running {job}" for job in ("prepare", "tick", "prove", "hand_over", "go_back")),
        *(f"waiting {why}" for why in ("question", "approval", "baseline", "stalled")),
        *(f"waiting {why}" for why in ("rate_limit", "outage", "budget", "halted")),
        *(f"done {how}" for how in ("verified", "still_passes", "agents_word")),
        *("exhausted ticks", "exhausted cost", "stopped", "failed"),
        *("waiting children", "paused"),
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
        is_due = isinstance(event, e.Finished) and event.job == before.jobs
        is_work = situation(before) in (
            "running prepare",
            "running tick",
            "running prove",
            "running go_back",
        )
        charge = event.cost.usd if is_due and is_work and event.cost else 0
        assert after.budget.spent == before.budget.spent + charge


def test_done_needs_a_passing_proof_of_that_very_commit(histories):
    verified = 0
    for history in histories:
        proofs, approved = {}, set()
        for before, event, after in history:
            match event:
                case e.Finished(job=before.jobs, outcome=o.Proved(proof=proof)):
                    proofs[proof.commit] = proof
                case e.Approve() if before.reason == "approval":
                    approved.add(before.checkpoint.commit)
            if isinstance(after.state, s.Done):
                assert not after.live_children
                proof = proofs[after.checkpoint.commit]
                assert proof.passed
                assert after.delivery.commit == proof.commit
                assert not after.unread
                if proof.protected and proof.protected.needs_approval:
                    assert proof.commit in approved
            if after.is_verified:
                verified += 1
                assert proof.run.passed
                assert not after.baseline.check.passed or proof.new_tests_fail_on_base
    assert verified > 100


def test_no_tick_starts_while_a_pause_is_pending(steps):
    for before, _, after in steps:
        if after.jobs > before.jobs and situation(after) == "running tick":
            assert not after.will_pause


def test_after_stop_nothing_runs_or_succeeds_until_a_resume(histories):
    for history in histories:
        is_stopped = False
        for before, event, after in history:
            is_stopped = isinstance(event, e.Stop) or (is_stopped and not before.has_ended)
            if is_stopped:
                assert after.is_winding_down or after.state.kind in ("stopped", "failed")


def test_every_ending_and_every_wait_for_a_person_is_announced_once(steps):
    for before, _, after in steps:
        if after.has_ended or after.needs_a_person:
            assert ("rest" in notices(before, after)) == (after.state != before.state)


def test_every_loop_survives_being_stored(steps):
    for _, _, loop in steps[::50]:
        assert Loop.model_validate_json(loop.model_dump_json()) == loop
