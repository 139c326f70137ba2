"""Random loops, and random things that happen to them."""

import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from treadle_core.features.children.state import Child, ChildEnded, ChildrenState, ChildStarted
from treadle_core.features.learning.state import GuardAdded, Reflect, Reflected
from treadle_core.features.metric.state import Measure, Measured, MetricSpec, progress_of
from treadle_core.features.race.state import Choose, Chosen
from treadle_core.features.review.state import Advised, Critique, Review, Reviewed
from treadle_core.features.review.verdicts import Advice, Verdict
from treadle_core.features.shipping.state import (
    MergedUpstream,
    MergeUpstream,
    NotShipped,
    PullRequestPolled,
    Ship,
    Shipped,
    ShippingState,
)
from treadle_core.forges.model import Feedback, PullRequest, Shipment, ShipTarget
from treadle_core.loop.budget import Budget, Cost
from treadle_core.loop.events import (
    Admitted,
    Approve,
    Edited,
    Finished,
    Held,
    Pause,
    Reject,
    Released,
    Reminded,
    Resume,
    Rewind,
    Say,
    Stop,
)
from treadle_core.loop.evidence import (
    Baseline,
    Checkpoint,
    CheckRun,
    Concern,
    Delivery,
    Diffstat,
    Proof,
    ProtectedChange,
    Reading,
)
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Notes, Snapshot
from treadle_core.loop.outcomes import (
    Crashed,
    Failed,
    HandedOver,
    Interrupted,
    Obstructed,
    Outage,
    OutOfMoney,
    OverLimit,
    Prepared,
    Proved,
    RateLimited,
    Returned,
    Ticked,
    TimedOut,
    WentBack,
)
from treadle_core.loop.spec import Project, Spec
from treadle_core.loop.states import (
    BudgetHold,
    Done,
    GoBack,
    HaltHold,
    HandOver,
    Paused,
    Prepare,
    Prove,
    Queued,
    Running,
    Stopped,
    Tick,
)
from treadle_core.origin import Origin

NOW = datetime(2027, 1, 1, tzinfo=UTC)
LATER = NOW + timedelta(hours=1)
HOLDS = [HaltHold(), BudgetHold(until=LATER)]
OVER_LIMIT = OverLimit(limit="memory", used=2, allowed=1)
ENDS = [
    *[Returned()] * 6,
    *[Crashed(detail="")] * 3,
    *[Interrupted()] * 2,
    TimedOut(),
    OVER_LIMIT,
    OutOfMoney(daily=True),
    RateLimited(until=LATER),
    Outage(detail=""),
    Failed(cause="credentials", detail=""),
]


class RandomLoops(random.Random):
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
                second_reader=self.chance(0.4),
                ship=self.choice([None, ShipTarget(remote="remote", base_branch="main")]),
            ),
            budget=Budget(max_ticks=self.randint(1, 9), max_cost=Decimal(self.randint(1, 9))),
            notes=Notes(text=""),
            created_at=NOW,
            since=NOW,
        )

    def event(self, loop):
        if self.chance(0.75) and isinstance(loop.state, Queued):
            return Admitted()
        if self.chance(0.75) and isinstance(loop.state, Running):
            cost = Cost(usd=Decimal(self.randint(0, 15)) / 10, metered=self.chance(0.5))
            job = loop.jobs - self.chance(0.05)
            return Finished(job=job, outcome=self.outcome(loop), cost=self.choice([cost, None]))
        return self.choice(self.interventions(loop))

    def interventions(self, loop):
        seen = self.choice([None, loop.turn, loop.turn - 1])
        return [
            Admitted(),
            Released(),
            Held(hold=self.choice(HOLDS)),
            Finished(job=loop.jobs - 1, outcome=Interrupted()),
            Stop(by="U1"),
            Approve(by="U1", seen=seen),
            Reject(by="U1", seen=seen),
            Say(by="U1", text="use tabs", source="post"),
            Edited(source="post", text=self.choice(["goodbye", None])),
            Pause(by="U1"),
            Reminded(),
            GuardAdded(),
            *self.once_under_way(loop),
            Resume(by="U1", max_ticks=self.randint(1, 15), max_cost=self.randint(1, 15)),
        ]

    def once_under_way(self, loop):
        if loop.baseline:
            start = Snapshot(
                tick=0, checkpoint=loop.baseline.start, notes=Notes(text=""), check=None, value=10
            )
            yield Rewind(by="U1", to=start)
        if situation(loop) == "running tick" and loop.budget.left > 1:
            yield ChildStarted(
                child=Child(id=str(len(loop[ChildrenState].children)), goal="", lent=1)
            )
        if loop[ShippingState].shipment and (request := loop[ShippingState].shipment.pull_request):
            item = Feedback(
                id=str(self.randint(0, 5)), kind=self.choice(["ci", "conflict"]), title=""
            )
            for state in ("open", "open", "open", "merged", "closed"):
                commit = loop[ShippingState].shipment.commit if self.chance(0.9) else "an older one"
                yield PullRequestPolled(
                    commit=commit, pull_request=request.but(state=state), feedback=[item]
                )
        for child in loop[ChildrenState].live:
            yield ChildEnded(id=child.id, spent=0, report="Ended.")

    def outcome(self, loop):
        if self.chance(0.08):
            return self.choice([Interrupted()] * 3 + [Failed(cause="setup", detail="")])
        match loop.state.job:
            case Prepare() | Prove() | Measure() | Review() if self.chance(0.02):
                return OVER_LIMIT
            case Prepare() if self.chance(0.1):
                run = CheckRun(command="check", exit_code=1, output="")
                return Obstructed(run=run, hosts=["host"] * self.chance(0.5))
            case Prepare():
                start, check = Checkpoint(commit="base", tree="base"), self.check(loop, 0.3)
                check = check and check.but(commit="base")
                reading = loop.spec[MetricSpec].metric and Reading(value=10, noise=1)
                return Prepared(baseline=Baseline(start=start, check=check, reading=reading))
            case Measure():
                return Measured(proof=self.proof(loop), checkpoint=loop.workpiece)
            case Choose(contenders=contenders):
                return Chosen(end=Returned(), attempt=self.choice(contenders).id)
            case Tick():
                return self.tick(loop)
            case Prove():
                return Proved(proof=self.proof(loop))
            case Review():
                decision = self.choice(["accept"] * 6 + ["revise"] * 2 + ["reject", None, None])
                end = Returned() if decision else self.choice(ENDS)
                return Reviewed(end=end, verdict=decision and Verdict(decision=decision))
            case Reflect():
                return Reflected()
            case Critique():
                asks = "?" if self.chance(0.2) else None
                advice = Advice(tick=loop.budget.ticks, is_explicit=self.chance(0.5), question=asks)
                return Advised(end=Returned(), advice=advice)
            case Ship() | MergeUpstream() if self.chance(0.3):
                later, foreign = self.choice([LATER, None]), self.chance(0.5)
                return NotShipped(detail="", retry_at=later, has_foreign_commits=foreign)
            case Ship():
                commit = loop.checkpoint.commit
                request = PullRequest(number=1, url="", head=commit) if self.chance(0.8) else None
                return Shipped(shipment=Shipment(commit=commit, pull_request=request))
            case MergeUpstream():
                conflicts = ("file",) * self.chance(0.5)
                return MergedUpstream(
                    base=self.checkpoint(), checkpoint=self.checkpoint(), conflicts=conflicts
                )
            case GoBack():
                return WentBack(checkpoint=self.checkpoint())
            case HandOver():
                commit = loop.checkpoint.commit
                return HandedOver(delivery=Delivery(commit=commit, form="branch", branch="b"))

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
        status = self.choice(["in-progress"] * 4 + ["done"] * 4 + ["blocked"])
        code = self.checkpoint() if self.chance(0.55) else loop.checkpoint
        check = self.check(loop, 0.6) if self.chance(0.9) else None
        return Ticked(
            end=self.choice(ENDS),
            checkpoint=code,
            notes=Notes(text="", status=status, question="?" if status == "blocked" else None),
            check=check and check.but(commit=code.commit),
            changed=["file"] * bool(progress_of(loop) and self.chance(0.8)),
            messages_read=[message.number for message in loop.unread if self.chance(0.8)],
        )

    def proof(self, loop):
        change = ProtectedChange(
            paths=("test",),
            diff="",
            is_harmless=self.chance(0.25),
            passes_with_originals=self.chance(0.5),
            undone=self.checkpoint(),
        )
        return Proof(
            commit=loop.checkpoint.commit if self.chance(0.9) else "another",
            run=self.check(loop, 0.85),
            on_base=self.choice(["red"] * 4 + ["green", "flaky", "rewritten"])
            if loop.spec.check
            else "green",
            concerns=[Concern(path="file", line=1, text="")] * self.chance(0.15),
            protected=self.choice([change, None, None]),
            new_tests_fail_on_base=bool(loop.spec.check) and self.chance(0.1),
            hidden_check_passed=self.choice([None, None, True, True, False]),
            touches_sensitive=self.chance(0.1),
            values=[progress_of(loop).best - self.randint(-1, 3)] if progress_of(loop) else [],
        )


def situation(loop):
    state = loop.state
    if isinstance(state, Queued | Running):
        return f"{state.kind} {state.job.kind}"
    detail = state.evidence if isinstance(state, Done) else loop.reason
    return state.kind if isinstance(state, Failed | Stopped | Paused) else f"{state.kind} {detail}"
