"""Runs a metric's command: at the start, after a tick, and in the last proof."""

import statistics
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial

from treadle_core.forges.markdown import quoted
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import DescriptionPart, JobHooks, PromptSection
from treadle_core.jobs.obstacles import obstacle_to
from treadle_core.jobs.prove import prove
from treadle_core.loop.evidence import CheckRun, Proof, Reading
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Failed, Outcome, Prepared, Ticked
from treadle_core.loop.states import Job
from treadle_core.proof.prover import Prover
from treadle_core.units import number, parse_number
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.git import printable
from .prompts import how_ticks_are_kept, metric_so_far
from .rules import would_keep
from .state import RUNS_AT_THE_START, RUNS_TO_CONFIRM, Measure, Measured, MetricSpec, progress_of

_PATHS_NAMED = 5


class Unmeasurable(Exception):
    def __init__(self, run: CheckRun) -> None:
        self.run = run


class MetricJobs(JobHooks):
    def run(self, ctx: JobContext, job: Job) -> Outcome | None:
        """The work becomes one commit on the best, so that no step between reaches the branch."""
        if not (isinstance(job, Measure) and (progress := progress_of(loop := ctx.loop))):
            return None
        proof = prove(ctx, loop.but(checkpoint=(work := loop.workpiece)))
        if proof.value is None:
            return Measured(proof=proof, checkpoint=work)
        message = f"Tick {loop.budget.ticks}: {number(progress.best)} → {number(proof.value)}"
        commit = ctx.checkpoints.commit_on(loop.commit, work.tree, message)
        return Measured(proof=proof, checkpoint=work.but(commit=commit))

    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        if progress := progress_of(loop := ctx.loop):
            kept = (*range(min(loop.lineage, default=loop.budget.ticks + 1)), *loop.lineage)
            yield PromptSection("news", "The metric", metric_so_far(progress, kept))

    def how_done_is_proved(self, loop: Loop) -> str | None:
        metric = loop.spec[MetricSpec].metric
        return how_ticks_are_kept(metric, loop.spec.check) if metric else None

    def describe(self, loop: Loop) -> Iterator[tuple[DescriptionPart, str]]:
        if progress := progress_of(loop):
            change = f"from {number(progress.start.value)} to {number(progress.best)}"
            yield (
                "Proof",
                f"The metric went {change}, with a noise of {number(progress.start.noise)}.",
            )
            yield "Proof", quoted(progress.metric.command)

    def add_to_baseline(self, ctx: JobContext, prepared: Prepared) -> Outcome:
        if (metric := ctx.loop.spec[MetricSpec].metric) is None:
            return prepared
        try:
            values = _measure(ctx.runner, metric.command, RUNS_AT_THE_START, lambda _: True)
        except Unmeasurable as failure:
            run = failure.run
            detail = f"The metric `{run.command}` {run.result}. It must work before the first tick."
            return obstacle_to(ctx, run) or Failed(cause="metric", detail=detail, output=run.output)
        reading = Reading(value=statistics.median_low(values), noise=max(values) - min(values))
        return prepared.but(baseline=prepared.baseline.but(reading=reading))

    def before_tick(self, ctx: JobContext) -> None:
        if (progress := progress_of(ctx.loop)) and progress.has_left_litter:
            ctx.runner.lay_out(ctx.loop.workpiece.commit)
            ctx.runner.set_up()

    def add_to_tick(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        if not (progress_of(ctx.loop) and (best := ctx.loop.checkpoint)):
            return ticked
        changes = ctx.checkpoints.changes(best.commit, ticked.checkpoint.commit)
        return ticked.but(changed=tuple(printable(one.path) for one in changes[:_PATHS_NAMED]))

    def add_to_proof(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        """With the protected paths as they were, so that no change to them can move the number."""
        loop, protected = ctx.loop, proof.protected
        if not (metric := loop.spec[MetricSpec].metric) or proof.has_a_question:
            return proof
        is_a_tick = isinstance(loop.next_job, Measure)
        if not (is_a_tick or loop.has_a_change):
            return proof
        prover.hold(protected.undone.commit if protected else proof.commit)
        try:
            if not is_a_tick:
                return _in_turn_with_the_base(ctx, prover.runner, metric.command, proof)
            again = partial(would_keep, loop)
            return proof.but(values=_measure(prover.runner, metric.command, RUNS_TO_CONFIRM, again))
        except Unmeasurable as failure:
            return proof.but(run=failure.run)


def _in_turn_with_the_base(
    ctx: JobContext, runner: CheckRunner, command: str, proof: Proof
) -> Proof:
    """So that whatever has changed on the machine since the start holds for both."""
    on_base = ctx.side_runner("base")
    on_base.lay_out(ctx.loop.base)
    if failed := on_base.set_up():
        raise Unmeasurable(failed)
    pairs = [(_once(on_base, command), _once(runner, command)) for _ in range(RUNS_TO_CONFIRM)]
    return proof.but(base_values=tuple(x for x, _ in pairs), values=tuple(x for _, x in pairs))


def _measure(
    runner: CheckRunner, command: str, most: int, again_after: Callable[[Decimal], bool]
) -> tuple[Decimal, ...]:
    values = [_once(runner, command)]
    while len(values) < most and again_after(values[-1]):
        values.append(_once(runner, command))
    return tuple(values)


def _once(runner: CheckRunner, command: str) -> Decimal:
    run = runner.run("metric", command)
    if not run.passed:
        raise Unmeasurable(run)
    try:
        return parse_number(run.output.strip().rpartition("\n")[2])
    except ValueError:
        raise Unmeasurable(run.but(lacks_a_number=True)) from None
