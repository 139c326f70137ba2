"""Drives a loop's rules with made-up outcomes: no git, no agent and no process.

    loop = start(max_ticks=1)
    loop.tick("done", passes=True).prove()
    assert loop.is_verified

Each step fails the test unless its job is the one that the rules have asked for.
"""

from datetime import UTC, datetime
from decimal import Decimal
from itertools import count

from treadle_core.features.learning.state import Reflect, Reflected
from treadle_core.features.metric.state import Measure, Measured, MetricSpec
from treadle_core.features.race.service import attempts_of
from treadle_core.features.review.state import Advised, Critique, Review, Reviewed
from treadle_core.features.review.verdicts import Advice, Verdict
from treadle_core.loop.budget import Budget, Cost
from treadle_core.loop.events import Admitted, Finished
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
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.notes import Notes
from treadle_core.loop.outcomes import HandedOver, Prepared, Proved, Returned, Ticked
from treadle_core.loop.spec import Project, Spec
from treadle_core.loop.state_machine import advance
from treadle_core.loop.states import HandOver, Prepare, Prove, Running, Tick
from treadle_core.origin import Origin

NOW = datetime(2027, 1, 1, tzinfo=UTC)
BASE = Checkpoint(commit="base", tree="base")
RETURNED = Returned()

_numbers = count(1)


def new_loop(*parts, max_ticks=20, max_cost=5, **spec):
    """`spec` has fields by their stored names, and `parts` are whole parts of a spec."""
    spec = {"goal": "fix it", "check": "check", "project": Project(name="shop", repo="/s"), **spec}
    return Loop(
        id=f"loop{next(_numbers)}",
        origin=Origin(user="operator"),
        spec=Spec(**spec).having(*parts),
        budget=Budget(max_ticks=max_ticks, max_cost=max_cost),
        notes=Notes(text=""),
        created_at=NOW,
        since=NOW,
    )


def start(**options):
    """A loop whose check failed on the base, with its first tick queued."""
    return DrivenLoop(new_loop(**options)).prepare()


def commit(*, tree=None, lines=1, adds_tests=False):
    """A new commit. Its code is new too, unless `tree` names code that was seen before."""
    name, stat = f"commit{next(_numbers)}", Diffstat(files=1, added=lines)
    return Checkpoint(commit=name, tree=tree or name, stat=stat, adds_tests=adds_tests)


def protected_change(*, is_harmless=False):
    return ProtectedChange(
        paths=("tests/app.sh",),
        diff="",
        is_harmless=is_harmless,
        passes_with_originals=is_harmless,
        undone=commit(),
    )


class DrivenLoop:
    """Reads like the loop that it holds, which is `now`. Hand-overs and reflection end at once."""

    def __init__(self, loop):
        self.now = loop

    def __getattr__(self, name):
        return getattr(self.now, name)

    def __getitem__(self, part):
        return self.now[part]

    # Events

    def send(self, event):
        self._apply(event)
        self._finish_closing_jobs()
        return self

    def operator(self, control, **details):
        return self.send(control(by="operator", **details))

    def admit(self):
        return self.send(Admitted())

    def finish(self, job, outcome, cost=None):
        """Admit the job if it is queued. `cost` is in dollars, and is reported afterwards."""
        state = self.admit().state
        assert isinstance(state, Running), f"{job.__name__} is not due: {state!r}"
        assert isinstance(state.job, job), f"{job.__name__} is not due: {state!r}"
        cost = None if cost is None else Cost(usd=Decimal(str(cost)), metered=False)
        return self.send(Finished(job=self.jobs, outcome=outcome, cost=cost))

    # Jobs

    def prepare(self, *, passes=False, value=100, noise=0):
        reading = self.spec[MetricSpec].metric and Reading(value=value, noise=noise)
        baseline = Baseline(start=BASE, check=self._check(passes), reading=reading)
        return self.finish(Prepare, Prepared(baseline=baseline))

    def tick(
        self,
        status="in-progress",
        *,
        passes=False,
        code=None,
        asks=None,
        note=None,
        end=RETURNED,
        output="",
        cost=None,
    ):
        """By default it reads all messages, writes new code, and leaves the check failing."""
        code = code or commit()
        notes = Notes(text=self.notes.text + (f"{note}\n" if note else ""), status=status)
        ticked = Ticked(
            end=end,
            checkpoint=code,
            notes=notes.asking(asks, ()) if asks else notes,
            check=self._check(passes),
            output=output,
            messages_read=[message.number for message in self.unread],
            changed=["app.txt"] if code.tree != self.checkpoint.tree else [],
        )
        return self.finish(Tick, ticked, cost)

    def idle_tick(self, status="in-progress", **details):
        """A tick that changes no code."""
        return self.tick(status, code=self.workpiece, **details)

    def prove(self, *values, **findings):
        """`values` are the metric's, and `findings` are further fields of the proof."""
        return self.finish(Prove, Proved(proof=self._proof(self.checkpoint, values, **findings)))

    def prove_a_fix(self, *, cost=None, **findings):
        """A tick that says done and passes the check, and then its proof."""
        return self.tick("done", passes=True, cost=cost).prove(**findings)

    def measure_a_change(self, *values, **details):
        """A tick that passes the check, and then the runs of the metric."""
        work = self.tick(passes=True, **details).workpiece
        return self.finish(Measure, Measured(proof=self._proof(work, values), checkpoint=work))

    def review(self, decision, *, cost=None):
        """A decision of None is a reviewer that gave no verdict."""
        verdict = decision and Verdict(decision=decision)
        return self.finish(Review, Reviewed(end=RETURNED, verdict=verdict), cost)

    def critique(self, *, end=RETURNED, **advice):
        advice = Advice(tick=self.budget.ticks, **advice)
        return self.finish(Critique, Advised(end=end, advice=advice))

    def _apply(self, event):
        self.now = advance(self.now, event, NOW)

    def _finish_closing_jobs(self):
        match self.state:
            case Running(job=HandOver()):
                branch = Delivery(commit=self.checkpoint.commit, form="branch", branch=self.branch)
                self.send(Finished(job=self.jobs, outcome=HandedOver(delivery=branch)))
            case Running(job=Reflect()):
                self.send(Finished(job=self.jobs, outcome=Reflected()))

    def _check(self, passes):
        command = self.spec.check
        return command and CheckRun(command=command, exit_code=0 if passes else 1, output="")

    def _proof(self, code, values, **findings):
        findings = {"on_base": "red" if self.baseline.is_red else "green", **findings}
        return Proof(commit=code.commit, run=self._check(True), values=values, **findings)


class StoredLoop(DrivenLoop):
    """The same through a store's transaction, in which a race and its attempts keep in step."""

    def __init__(self, store, loop_id):
        self.store, self.id = store, loop_id

    @classmethod
    def create(cls, store, *parts, **options):
        loop = new_loop(*parts, **options)
        for hooks in store.hooks:
            loop = hooks.on_create(store, loop)
        store.add(loop)
        return cls(store, loop.id)

    @property
    def now(self):
        return self.store.loop(self.id)

    @property
    def attempts(self):
        return [StoredLoop(self.store, one.id) for one in attempts_of(self.store, self.id)]

    def send(self, event):
        super().send(event)
        StoredLoop(self.store, root_id(self.id))._finish_closing_jobs()
        return self

    def _apply(self, event):
        self.store.apply(self.id, event)
