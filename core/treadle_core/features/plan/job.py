"""Runs the checks of a plan's steps, and keeps its acceptance tests as they were agreed."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from treadle_core.forges.markdown import quoted
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import DescriptionPart, JobHooks, PromptSection
from treadle_core.loop.evidence import Checkpoint, CheckRun, Proof, StepsRun, TestChanges
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Outcome, Prepared, Ticked
from treadle_core.proof.prover import NotSetUp, Prover
from treadle_core.text import one_line, tail
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkpoint_repo import TreeEntry
from treadle_core.workspace.path_patterns import TESTS
from .prompts import for_a_reviewer, for_the_worker
from .state import PlanSpec, PlanStart, PlanState, all_of, results_of

_OUTPUT_KEPT = 1_500


class PlanJobs(JobHooks):
    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        if ctx.loop[PlanState].start:
            yield PromptSection("news", "The plan", for_the_worker(ctx.loop))
            yield PromptSection("evidence", "The plan", for_a_reviewer(ctx.loop))

    def describe(self, loop: Loop) -> Iterator[tuple[DescriptionPart, str]]:
        if steps := [one.step for one in results_of(loop)]:
            lines = (f"- {one.title}: {one.check or 'judged by a reviewer'}" for one in steps)
            yield "Proof", "Each step of the plan has passed:"
            yield "Proof", quoted("\n".join(lines))

    def add_to_baseline(self, ctx: JobContext, prepared: Prepared) -> Outcome:
        plan, base, check = ctx.loop.spec[PlanSpec], prepared.baseline.start, ctx.loop.spec.check
        if not (plan.steps or plan.acceptance_tests):
            return prepared
        if tests := _changed_tests(ctx, base.commit):
            commit = ctx.checkpoints.commit_with(base.commit, tests, "Add acceptance tests")
            _move(ctx, commit)
            prepared = prepared.but(
                given=ctx.checkpoints.checkpoint(base.commit, commit),
                check_of_given=ctx.runner.check(check) if check else None,
            )
        known = prepared.check_of_given or prepared.baseline.check
        return prepared.but(steps=_run_steps(ctx.loop, ctx.runner, known))

    def add_to_tick(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        saved = ticked.checkpoint
        if not (tests := _changed_tests(ctx, saved.commit)):
            return ticked
        commit = ctx.checkpoints.commit_with(saved.commit, tests, "Put back the acceptance tests")
        _move(ctx, commit)
        restored = ctx.checkpoints.checkpoint(ctx.loop.base, commit)
        return ticked.but(checkpoint=restored.but(left_out=saved.left_out))

    def after_check(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        if not ctx.loop.spec[PlanSpec].checks or ctx.runner.set_up():
            return ticked
        steps = _run_steps(ctx.loop, ctx.runner, ticked.check)
        failures = _failures(ctx.loop, steps) if ticked.notes.status == "done" else ()
        return ticked.but(steps=steps, breaches=(*ticked.breaches, *failures))

    def examine(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        if changed := _changed_tests(ctx, proof.commit):
            return proof.but(breaches=(f"The acceptance test {min(changed)} has been changed.",))
        if not ctx.loop.spec[PlanSpec].checks:
            return proof
        prover.hold(proof.commit)
        steps = _run_steps(ctx.loop, prover.runner, proof.run)
        return proof.but(steps=steps, breaches=_failures(ctx.loop, steps))

    def as_judged(self, ctx: JobContext, loop: Loop) -> Loop:
        """The acceptance tests count as the base's own, and the steps as part of the check."""
        if (start := loop[PlanState].start) is None:
            return loop
        assert loop.baseline
        base = start.checkpoint if loop.refreshed_after is None else _with_the_tests(ctx)
        check = all_of(_telling_checks(ctx, start, base.commit)) or loop.spec.check
        first = start.check if check == loop.spec.check else None
        baseline = loop.baseline.but(start=base, check=first, is_remembered=False)
        return loop.but(spec=loop.spec.but(check=check), baseline=baseline)

    def after_proof(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        if ctx.loop[PlanState].start is None:
            return proof
        if change := proof.protected:
            undone = ctx.checkpoints.checkpoint(ctx.loop.base, change.undone.commit)
            proof = proof.but(protected=change.but(undone=undone))
        if proof.run and proof.run.command == prover.check and ctx.loop.spec.check:
            with suppress(NotSetUp):
                proof = proof if proof.steps else self.examine(ctx, prover, proof)
            assert proof.run
            is_a_steps_fault = proof.breaches and not ctx.loop.spec[PlanSpec].has_a_joined_check
            run = None if is_a_steps_fault else proof.run.but(command=ctx.loop.spec.check)
            proof = proof.but(run=run)
        return proof.but(tests=proof.tests and _each_once(proof.tests))


def _with_the_tests(ctx: JobContext) -> Checkpoint:
    base = ctx.loop.base
    tests = _changed_tests(ctx, base)
    commit = ctx.checkpoints.commit_with(base, tests, "Add acceptance tests") if tests else base
    return ctx.checkpoints.checkpoint(base, commit)


def _telling_checks(ctx: JobContext, start: PlanStart, base: str) -> list[str]:
    """A step that waits for a test of the agent's has shown nothing about the base's code."""
    spec, changes = ctx.loop.spec, ctx.checkpoints.changes(base, ctx.loop.commit)
    new_tests = {Path(c.path).stem for c in changes if c.is_new and TESTS.match_file(c.path)}
    checks = [
        run.command
        for run in start.steps.runs
        if run and run.exit_code is not None and (run.failed or not run.ran_no_tests)
        if run.passed or new_tests.isdisjoint(re.findall(r"[\w-]+", run.command))
    ]
    own = [] if spec[PlanSpec].has_a_joined_check or spec.check is None else [spec.check]
    is_all_there_is = not own and all(
        run.passed for run in start.steps.runs if run and run.command in checks
    )
    return [] if is_all_there_is and len(checks) < len(spec[PlanSpec].checks) else [*own, *checks]


def _each_once(tests: TestChanges) -> TestChanges:
    """A test that several checks run has a number from its second run on."""
    return tests.but(
        **{
            fate: tuple(dict.fromkeys(re.sub(r" #\d+$", "", name) for name in names))
            for fate, names in tests
        }
    )


def _run_steps(loop: Loop, runner: CheckRunner, known: CheckRun | None = None) -> StepsRun:
    """`known` is a run on this same commit."""
    plan, runs = loop.spec[PlanSpec], {known.command: known} if known else {}
    for check in plan.checks:
        runs[check] = runs.get(check) or runner.check(check)
    start = loop[PlanState].start
    first = {run.command: run for run in start.steps.runs if run} if start else {}
    short = {check: _as_a_step(run, first.get(check)) for check, run in runs.items()}
    results = tuple(short[step.check] if step.check else None for step in plan.steps)
    return StepsRun(commit=runner.checkout.commit, runs=results)


def _as_a_step(run: CheckRun, at_the_start: CheckRun | None) -> CheckRun:
    """It does not pass by running no test, or by skipping those that were red."""
    if run.passed and run.ran_no_tests:
        run = run.but(is_cut_short=True)
    elif run.passed and at_the_start and at_the_start.failing and at_the_start.ran:
        is_short = (run.ran or 0) < at_the_start.ran or (run.ran or 0) <= run.skipped
        run = run.but(dodged=max(0, run.skipped - at_the_start.skipped) * is_short)
    return run.but(output="" if run.passed else tail(run.output, _OUTPUT_KEPT))


def _failures(loop: Loop, steps: StepsRun) -> tuple[str, ...]:
    pairs = enumerate(zip(loop.spec[PlanSpec].steps, steps.runs, strict=True), 1)
    return tuple(
        f"Step {number}, “{step.title}”, fails: `{one_line(run.command, 200)}` {run.result}."
        for number, (step, run) in pairs
        if run and not run.passed
    )


def _changed_tests(ctx: JobContext, commit: str) -> dict[str, TreeEntry]:
    """The acceptance tests that this commit does not have as they were agreed."""
    loop, checkpoints = ctx.loop, ctx.checkpoints
    if not (tests := loop.spec[PlanSpec].acceptance_tests):
        return {}
    # What others have since changed in such a file stands, and is protected like any old test.
    shared = checkpoints.entries(loop.base) if loop.refreshed_after is not None else {}
    agreed = {one.path: checkpoints.store(one.text.encode(), one.mode) for one in tests}
    found = checkpoints.entries(commit)
    return {p: one for p, one in agreed.items() if found.get(p) != one and p not in shared}


def _move(ctx: JobContext, commit: str) -> None:
    ctx.runner.checkout.move_to(commit)
    ctx.runner.checkout.lend_git(ctx.loop.branch)
