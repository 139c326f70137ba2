"""Runs the checks of a plan's steps, and keeps its acceptance tests as they were agreed."""

from collections.abc import Iterator

from treadle_core.forges.markdown import quoted
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import DescriptionPart, JobHooks, PromptSection
from treadle_core.loop.evidence import CheckRun, Proof, StepsRun
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Outcome, Prepared, Ticked
from treadle_core.proof.prover import Prover
from treadle_core.text import one_line, tail
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkpoint_repo import TreeEntry
from .prompts import for_a_reviewer, for_the_worker
from .state import PlanSpec, PlanState, cannot_run, results_of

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

    def add_to_proof(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        if ctx.loop[PlanState].start is None:
            return proof
        return _with_what_was_red(ctx.loop, prover, _under_the_old_tests(ctx, prover, proof))


def _under_the_old_tests(ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
    """A step that passes only because old tests were edited is for a person to judge."""
    change, loop = proof.protected, ctx.loop
    if not (change and change.is_harmless and proof.steps) or loop.approved:
        return proof
    commit = change.undone.commit
    if tests := _changed_tests(ctx, commit):
        commit = ctx.checkpoints.commit_with(commit, tests, "Put back the acceptance tests")
    prover.hold(commit)
    failed = [run for run in _run_steps(loop, prover.runner).runs if run and not run.passed]
    # A step may name a test that the change has added to an old file.
    if run := next(
        (run for run in failed if run.failed or not _names_a_new_test(run, proof)), None
    ):
        change = change.but(is_harmless=False, passes_with_originals=False, output=run.output)
    return proof.but(protected=change)


def _names_a_new_test(run: CheckRun, proof: Proof) -> bool:
    added = proof.tests.added if proof.tests else ()
    return run.ran_no_tests or any(name.rpartition("::")[2] in run.command for name in added)


def _with_what_was_red(loop: Loop, prover: Prover, proof: Proof) -> Proof:
    """What counts is how the base does once it has the acceptance tests."""
    start = loop[PlanState].start
    assert start
    if proof.on_base == "red" and start.check and start.check.passed:
        proof = proof.but(on_base="green")
    # One that could not run, or ran no test, has shown nothing about the base's code.
    red = [run for run in start.steps.runs if run and not run.passed and not cannot_run(run)]
    is_changed = loop.checkpoint and loop.checkpoint.tree != start.checkpoint.tree
    if proof.on_base != "green" or proof.went_red_to_green or proof.has_a_question:
        return proof
    if not (red and is_changed):
        return proof
    prover.hold(start.checkpoint.commit)
    is_red_again = not all(prover.runner.check(run.command).passed for run in red)
    return proof.but(new_tests_fail_on_base=is_red_again)


def _run_steps(loop: Loop, runner: CheckRunner, known: CheckRun | None = None) -> StepsRun:
    """`known` is a run on this same commit."""
    plan, runs = loop.spec[PlanSpec], {known.command: known} if known else {}
    for check in plan.checks:
        runs[check] = runs.get(check) or runner.check(check)
    short = {
        check: run.but(output="" if run.passed else tail(run.output, _OUTPUT_KEPT))
        for check, run in runs.items()
    }
    results = tuple(short[step.check] if step.check else None for step in plan.steps)
    return StepsRun(commit=runner.checkout.commit, runs=results)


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
