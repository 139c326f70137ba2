"""Keeps count of a plan's steps, and goes to the proof once all of them pass."""

from datetime import datetime

from treadle_core.loop.evidence import Milestone, Proof, StepsRun, trend_of
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import Failed, Outcome, Prepared, Proved, Ticked
from treadle_core.loop.states import Prove, QueuedJob
from treadle_core.loop.transitions import queue
from .missing_checks import cannot_run
from .state import PlanStart, PlanState, Stage, results_of


class PlanRules(Rules):
    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        if isinstance(outcome, Ticked) and outcome.put_back:
            paths = sorted({*loop[PlanState].put_back, *outcome.put_back})
            loop = loop.having(loop[PlanState].but(put_back=(*paths,)))
        match outcome:
            case Prepared(steps=StepsRun() as steps):
                return _started(loop, outcome, steps)
            case Ticked(steps=StepsRun() as steps):
                passed = {one.run.command for one in results_of(before) if one.run and one.passed}
                earlier = tuple(sorted({*passed, *loop[PlanState].passed_earlier}))
                state = loop[PlanState].but(last_run=steps, passed_earlier=earlier)
                return _with_a_stage(before, loop.having(state))
            case Ticked() if loop.commit != before.commit:
                return loop.having(loop[PlanState].but(last_run=None))
            case Proved(proof=Proof(steps=StepsRun() as steps)):
                return loop.having(loop[PlanState].but(last_run=steps))
        return loop

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        """Like a check of the operator's own, the steps need no word from the agent."""
        if not (isinstance(outcome, Ticked) and outcome.steps and _each_check_can_tell(loop)):
            return None
        tick, runs = outcome, (outcome.check, *outcome.steps.runs)
        is_open = tick.breaches or tick.checkpoint.left_out or tick.notes.status == "blocked"
        if is_open or isinstance(tick.end, Failed) or loop.can_read_first or loop.is_mending:
            return None
        return queue(loop, Prove()) if all(run and run.passed for run in runs) else None

    def snapshot(self, loop: Loop, snapshot: Snapshot, *, is_present: bool) -> Snapshot:
        start = loop[PlanState].start
        is_the_base = start and snapshot.checkpoint.commit == loop.base
        return (
            snapshot.but(checkpoint=start.checkpoint, check=start.check)
            if start and is_the_base
            else snapshot
        )

    def rewind(self, loop: Loop, to: Snapshot) -> Loop:
        state = loop[PlanState]
        known = (to.steps, state.last_run, state.start and state.start.steps)
        same = (run for run in known if run and run.commit == to.checkpoint.commit)
        stages = tuple(stage for stage in state.stages if stage.tick <= to.tick)
        return loop.having(state.but(last_run=next(same, None), stages=stages, passed_earlier=()))


def _each_check_can_tell(loop: Loop) -> bool:
    """Not one that is in doubt, or has waited for a test of the agent's."""
    return not any(one.doubt or (one.first and cannot_run(one.first)) for one in results_of(loop))


def _with_a_stage(before: Loop, loop: Loop) -> Loop:
    """The last step has the change's own commit."""
    state, results = loop[PlanState], results_of(loop)
    passed = sum(one.passed for one in results)
    most = state.stages[-1].passed if state.stages else 0
    met = {title for stage in state.stages for title in stage.meets}
    green = (one.step.title for one in results if one.passed and not one.doubt)
    new = [title for title in green if title not in met]
    if not (new and most < passed < len(results) and loop.checkpoint):
        return loop
    title = loop.notes.title if loop.notes.title != before.notes.title else None
    summary = loop.notes.summary if loop.notes.summary != before.notes.summary else ""
    body = f"{summary}\n\nThis is part of a plan, and meets: {'; '.join(new)}".strip()
    milestone = Milestone(
        tree=loop.checkpoint.tree, title=title or new[0], body=body, base=loop.base
    )
    stage = Stage(tick=loop.budget.ticks, passed=passed, meets=(*new,), milestone=milestone)
    return loop.having(state.but(stages=(*state.stages, stage)))


def _started(loop: Loop, prepared: Prepared, steps: StepsRun) -> Loop:
    checkpoint = prepared.given or prepared.baseline.start
    check = prepared.check_of_given or prepared.baseline.check
    start = PlanStart(checkpoint=checkpoint, check=check, steps=steps)
    trend, history = trend_of([check] if check else [])
    return loop.but(
        checkpoint=checkpoint,
        seen_trees=(checkpoint.tree,),
        check=check,
        trend=trend,
        check_history=history,
    ).having(PlanState(start=start, last_run=steps))
