"""What a plan adds to a proof: each step must pass, and its acceptance tests count as old ones."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import JobHooks
from treadle_core.loop.evidence import CheckRun, Concern, Proof, TestChanges
from treadle_core.loop.model import Loop
from treadle_core.proof.prover import NotSetUp, Prover
from treadle_core.text import head
from treadle_core.workspace.path_patterns import TESTS
from treadle_core.workspace.shell_scripts import all_of
from .moved_files import searched_and_gone
from .state import PlanSpec, PlanStart, PlanState
from .steps import changed_tests, failures, run_steps, with_the_tests
from .supplied_tests import SuppliedTests
from .unrun_tests import never_run

_NOTHING_TO_JUDGE = (
    "Nothing was changed, and some steps have no check that can tell whether they are met. "
    "If they need no work, write `status: blocked` and say so."
)


class PlanProof(JobHooks):
    def examine(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        if changed := changed_tests(ctx, proof.commit):
            return proof.but(breaches=(f"The acceptance test {min(changed)} has been changed.",))
        if ctx.loop.traits.has_steps_to_judge and not ctx.loop.has_a_change:
            return proof.but(breaches=(_NOTHING_TO_JUDGE,))
        if not ctx.loop.spec[PlanSpec].checks:
            return proof
        prover.hold(proof.commit)
        afresh = partial(prover.hold_unedited, proof.commit)
        steps = run_steps(ctx.loop, prover.runner, proof.run, afresh)
        return proof.but(steps=steps, breaches=failures(ctx.loop, steps))

    def add_to_proof(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        raised = {one.path for one in proof.concerns}
        weak = dict[str, Concern]()
        supplied = SuppliedTests(ctx, prover, proof).concerns()
        for one in (*supplied, *searched_and_gone(ctx, proof.commit)):
            weak.setdefault(one.path, one)
        new = (one for path, one in weak.items() if path not in raised)
        proof = proof.but(concerns=(*proof.concerns, *never_run(ctx.loop, prover.tests_seen), *new))
        return self._with_only_old_tests(ctx, prover, proof)

    def _with_only_old_tests(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        """An acceptance test, such as a `conftest.py`, must not be why an old test passes."""
        loop, tests = ctx.loop, ctx.loop.spec[PlanSpec].acceptance_tests
        is_for_a_person = proof.protected and not proof.protected.passes_with_originals
        if not tests or is_for_a_person or any(test.replaces is not None for test in tests):
            return proof
        changes = ctx.checkpoints.changes(loop.base, proof.commit)
        originals = {one.path: one.before for one in changes if TESTS.match_file(one.path)}
        flaky = {*proof.tests.flaky} if proof.tests else set()
        for check in _passing_on_the_base(loop) if originals else ():
            prover.hold(ctx.checkpoints.commit_with(proof.commit, originals, "Only the old tests"))
            failed = {*prover.runner.check(check).failed} - flaky
            if failed and (failed := failed & {*prover.runner.check(check).failed}):
                why = "fails on the new code once the new test files are left out"
                return proof.but(breaches=(f"The old test `{head(min(failed), 200)}` {why}.",))
        return proof

    def as_judged(self, ctx: JobContext, loop: Loop) -> Loop:
        """The acceptance tests count as the base's own, and the steps as part of the check."""
        if (start := loop[PlanState].start) is None:
            return loop
        assert loop.baseline
        is_as_begun = loop.refreshed_after is None
        base = start.checkpoint if is_as_begun else with_the_tests(ctx, loop.base)
        spec, plan, baseline = loop.spec, loop.spec[PlanSpec], loop.baseline
        telling = _telling_runs(ctx, start, base.commit)
        own = [] if plan.has_a_joined_check or spec.check is None else [spec.check]
        rests_on_new_tests = len(telling) < len(plan.checks) and all(one.passed for one in telling)
        is_usual = spec.project is not None and own == [spec.project.check]
        if rests_on_new_tests and is_usual and start.check and start.check.passed:
            # It may not collect those tests, and so only runs beside the steps' checks.
            own, baseline = [], baseline.but(second_check_passed=True)
        if rests_on_new_tests and not own:
            check: str | None = all_of(plan.checks, stops_early=True)
        else:
            check = all_of([*own, *(one.command for one in telling)]) or spec.check
        first = start.check if check == spec.check else None
        baseline = baseline.but(start=base, check=first, is_remembered=False)
        return loop.but(spec=loop.spec.but(check=check), baseline=baseline)

    def after_proof(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        if ctx.loop[PlanState].start is None:
            return proof
        if change := proof.protected:
            undone = ctx.checkpoints.checkpoint(ctx.loop.base, change.undone.commit)
            proof = proof.but(protected=change.but(undone=undone))
        if proof.run and proof.run.command == prover.check and ctx.loop.spec.check:
            if not proof.steps:
                # The run that failed may have built what an earlier step lacked.
                prover.put_aside()
                with suppress(NotSetUp):
                    proof = self.examine(ctx, prover, proof)
            assert proof.run
            is_a_steps_fault = proof.breaches and not ctx.loop.spec[PlanSpec].has_a_joined_check
            run = None if is_a_steps_fault else proof.run.but(command=ctx.loop.spec.check)
            proof = proof.but(run=run)
        tests = ctx.loop.spec[PlanSpec].acceptance_tests
        edited = {*proof.edited_tests, *(one.path for one in tests if one.replaces is not None)}
        proof = proof.but(edited_tests=tuple(sorted(edited)))
        files = {one.path for one in ctx.checkpoints.changes(ctx.loop.base, proof.commit)}
        if proof.tests and (named := {*proof.tests.fixed} - files):
            # A file that could not be loaded has failed under its own name.
            proof = proof.but(tests=proof.tests.but(fixed=tuple(sorted(named))))
        return proof.but(tests=proof.tests and _each_once(proof.tests))


def _passing_on_the_base(loop: Loop) -> Iterator[str]:
    assert loop.baseline
    if (first := loop.baseline.check) and first.passed:
        yield first.command
    if loop.spec.second_check and loop.baseline.second_check_passed:
        yield loop.spec.second_check


def _telling_runs(ctx: JobContext, start: PlanStart, base: str) -> list[CheckRun]:
    """A step that waits for a test of the agent's has shown nothing about the base's code."""
    changes = ctx.checkpoints.changes(base, ctx.loop.commit)
    files = [Path(c.path) for c in changes if c.is_new and TESTS.match_file(c.path)]
    new_tests = {name for file in files for name in (file.stem, file.name)}
    return [
        run
        for run in start.steps.runs
        if run and run.exit_code is not None and (run.failed or not run.ran_no_tests)
        if run.passed or new_tests.isdisjoint(_names_in(run.command))
    ]


def _names_in(command: str) -> list[str]:
    return re.findall(r"[\w-]+", command) + re.findall(r"[\w.-]+", command)


def _each_once(tests: TestChanges) -> TestChanges:
    """A test that several checks run has a number from its second run on."""
    return tests.but(
        **{
            fate: tuple(dict.fromkeys(re.sub(r" #\d+$", "", name) for name in names))
            for fate, names in tests
        }
    )
