"""Random loops, and random things that happen to them."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from treadle_core.loop import events as e
from treadle_core.loop import outcomes as o
from treadle_core.loop import states as s
from treadle_core.loop.budget import Budget, Cost
from treadle_core.loop.evidence import (
    Baseline,
    Checkpoint,
    CheckRun,
    Delivery,
    Diffstat,
    Proof,
    ProtectedChange,
    Reading,
)
from treadle_core.loop.model import Child, Loop
from treadle_core.loop.notes import Notes, Snapshot
from treadle_core.loop.shipments import Feedback, PullRequest, Shipment, Target
from treadle_core.loop.spec import Project, Spec
from treadle_core.loop.verdicts import Advice, Verdict
from treadle_core.origin import Origin

NOW = datetime(2027, 1, 1, tzinfo=UTC)
LATER = NOW + timedelta(hours=1)
HOLDS = [s.Hold(kind="halted"), s.Hold(kind="budget", until=LATER)]
OVER_LIMIT = o.OverLimit(limit="memory", used=2, allowed=1)
ENDS = [
    *[o.Returned()] * 6,
    *[o.Crashed(detail="")] * 3,
    *[o.Interrupted()] * 2,
    o.TimedOut(),
    OVER_LIMIT,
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
            spec=Spec(
                goal="goal",
                check=check,
                project=Project(name="shop", repo="/shop"),
                has_own_check=self.chance(0.5),
                critique_every=self.choice([None, None, 2]),
                review=self.choice(["none", "none", "light", "full"]),
                ship=self.choice([None, Target(remote="remote", base_branch="main")]),
            ),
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
        seen = self.choice([None, loop.turn, loop.turn - 1])
        return [
            e.Admitted(),
            e.Released(),
            e.Held(hold=self.choice(HOLDS)),
            e.Finished(job=loop.jobs - 1, outcome=o.Interrupted()),
            e.Stop(by="U1"),
            e.Approve(by="U1", seen=seen),
            e.Reject(by="U1", seen=seen),
            e.Say(by="U1", text="use tabs", source="post"),
            e.Edited(source="post", text=self.choice(["goodbye", None])),
            e.Pause(by="U1"),
            e.Reminded(),
            *self.once_under_way(loop),
            e.Resume(by="U1", max_ticks=self.randint(1, 15), max_cost=self.randint(1, 15)),
        ]

    def once_under_way(self, loop):
        if loop.baseline:
            start = Snapshot(
                tick=0, checkpoint=loop.baseline.start, notes=Notes(text=""), check=None, value=10
            )
            yield e.Rewind(by="U1", to=start)
        if situation(loop) == "running tick" and loop.budget.left > 1:
            yield e.ChildStarted(child=Child(id=str(len(loop.children)), goal="", lent=1))
        if loop.shipment and (request := loop.shipment.pull_request):
            item = Feedback(
                id=str(self.randint(0, 5)), kind=self.choice(["ci", "conflict"]), title=""
            )
            for state in ("open", "open", "open", "merged", "closed"):
                commit = loop.shipment.commit if self.chance(0.9) else "an older one"
                yield e.Followed(
                    commit=commit, pull_request=request.but(state=state), feedback=[item]
                )
        for child in loop.live_children:
            yield e.ChildEnded(id=child.id, spent=0, report="Ended.")

    def outcome(self, loop):
        if self.chance(0.08):
            return self.choice([o.Interrupted()] * 3 + [o.Failed(cause="setup", detail="")])
        match loop.state.job:
            case s.Prepare() | s.Prove() | s.Weigh() | s.Review() if self.chance(0.02):
                return OVER_LIMIT
            case s.Prepare() if self.chance(0.1):
                run = CheckRun(command="check", exit_code=1, output="")
                return o.Obstructed(run=run, hosts=["host"] * self.chance(0.5))
            case s.Prepare():
                start, check = Checkpoint(commit="base", tree="base"), self.check(loop, 0.3)
                reading = loop.spec.metric and Reading(value=10, noise=1)
                return o.Prepared(baseline=Baseline(start=start, check=check, reading=reading))
            case s.Weigh():
                return o.Weighed(proof=self.proof(loop), checkpoint=loop.workpiece)
            case s.Choose(contenders=contenders):
                return o.Chosen(end=o.Returned(), attempt=self.choice(contenders).id)
            case s.Tick():
                return self.tick(loop)
            case s.Prove():
                return o.Proved(proof=self.proof(loop))
            case s.Review():
                decision = self.choice(["accept"] * 6 + ["revise"] * 2 + ["reject", None, None])
                end = o.Returned() if decision else self.choice(ENDS)
                return o.Reviewed(end=end, verdict=decision and Verdict(decision=decision))
            case s.Reflect():
                return o.Reflected()
            case s.Critique():
                asks = "?" if self.chance(0.2) else None
                advice = Advice(tick=loop.budget.ticks, is_explicit=self.chance(0.5), question=asks)
                return o.Advised(end=o.Returned(), advice=advice)
            case s.Ship() | s.Refresh() if self.chance(0.3):
                later, foreign = self.choice([LATER, None]), self.chance(0.5)
                return o.NotShipped(detail="", retry_at=later, has_foreign_commits=foreign)
            case s.Ship():
                commit = loop.checkpoint.commit
                request = PullRequest(number=1, url="", head=commit) if self.chance(0.8) else None
                return o.Shipped(shipment=Shipment(commit=commit, pull_request=request))
            case s.Refresh():
                conflicts = ("file",) * self.chance(0.5)
                return o.Refreshed(
                    base=self.checkpoint(), checkpoint=self.checkpoint(), conflicts=conflicts
                )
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
        return Checkpoint(
            commit=name,
            tree=name,
            stat=Diffstat(files=1, added=self.choice([9, 9, 999])),
            adds_tests=self.chance(0.2),
        )

    def tick(self, loop):
        status = self.choice(["in-progress"] * 4 + ["done", "done", "blocked"])
        return o.Ticked(
            end=self.choice(ENDS),
            checkpoint=self.checkpoint() if self.chance(0.4) else loop.checkpoint,
            notes=Notes(text="", status=status, question="?" if status == "blocked" else None),
            check=self.check(loop, 0.4),
            changed=["file"] * bool(loop.climb and self.chance(0.8)),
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
            protected=self.choice([change, None, None]),
            new_tests_fail_on_base=self.chance(0.2),
            hidden_check_passed=self.choice([None, None, True, True, False]),
            touches_sensitive=self.chance(0.1),
            values=[loop.climb.best - self.randint(-1, 3)] if loop.climb else [],
        )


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
