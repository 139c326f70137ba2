"""Runs a plan's checks at the start and after each tick, and puts its acceptance tests back."""

from collections.abc import Iterator

from treadle_core.forges.markdown import quoted
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import DescriptionPart, PromptSection
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Outcome, Prepared, Ticked
from .prompts import for_a_reviewer, for_the_worker
from .proof import PlanProof
from .state import PlanSpec, PlanState, results_of
from .steps import changed_tests, failures, run_steps, with_the_tests


class PlanJobs(PlanProof):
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
        if (given := with_the_tests(ctx, base.commit)).commit != base.commit:
            _move(ctx, given.commit)
            run = ctx.runner.check(check) if check else None
            prepared = prepared.but(given=given, check_of_given=run)
        known = prepared.check_of_given or prepared.baseline.check
        return prepared.but(steps=run_steps(ctx.loop, ctx.runner, known))

    def add_to_tick(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        saved = ticked.checkpoint
        if not (tests := changed_tests(ctx, saved.commit)):
            return ticked
        commit = ctx.checkpoints.commit_with(saved.commit, tests, "Put back the acceptance tests")
        _move(ctx, commit)
        restored = ctx.checkpoints.checkpoint(ctx.loop.base, commit)
        return ticked.but(checkpoint=restored.but(left_out=saved.left_out), put_back=(*tests,))

    def after_check(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        if not ctx.loop.spec[PlanSpec].checks or ctx.runner.set_up():
            return ticked
        steps, spec = run_steps(ctx.loop, ctx.runner, ticked.check), ctx.loop.spec
        breaches = failures(ctx.loop, steps) if ticked.notes.status == "done" else ()
        if breaches and spec.check and not (ticked.check or spec[PlanSpec].has_a_joined_check):
            # It was left to a proof that will now not run.
            ticked = ticked.but(check=ctx.runner.check(spec.check))
        return ticked.but(steps=steps, breaches=(*ticked.breaches, *breaches))


def _move(ctx: JobContext, commit: str) -> None:
    ctx.runner.checkout.move_to(commit)
    ctx.runner.checkout.lend_git(ctx.loop.branch)
