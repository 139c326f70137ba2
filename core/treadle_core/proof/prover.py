"""Tests a commit where the agent has never been, on a fresh checkout."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

from treadle_core.globs import matching
from treadle_core.loop.evidence import CheckRun, Proof
from treadle_core.loop.model import Loop
from treadle_core.sandbox.side_by_side import side_by_side
from treadle_core.test_results.report import Report, merged
from treadle_core.text import head
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkout import CannotCopyIn
from treadle_core.workspace.layout import CheckoutDirs
from treadle_core.workspace.path_patterns import DEPENDENCIES
from treadle_core.workspace.test_runs import Extent, TestRun
from .comparison import compare_a_failure, without_old_failures
from .repeated_runs import MORE_RUNS, MOST_SUSPECTS, RepeatedRuns

_TRIES_WITH_FLAKY_TESTS = 5

ProofStep = Callable[[Proof], Proof]


class NotSetUp(Exception):
    def __init__(self, run: CheckRun) -> None:
        self.run = run


class BaseRuns(Protocol):
    """What other loops' proofs have seen on this base."""

    def proved_pass(self) -> TestRun | None: ...

    def note_proof_run(self, runner: CheckRunner, tried: TestRun) -> None: ...


class Prover:
    def __init__(
        self,
        runner: CheckRunner,
        hidden_runner: CheckRunner,
        side_runner: Callable[[str], CheckRunner],
        loop: Loop,
        base_runs: BaseRuns,
        for_a_reviewer: CheckoutDirs,
        true_base: str,
    ) -> None:
        """The first two runners share a checkout, and differ in their grants.

        The loop's base may have tests that the `true_base` lacks.
        """
        assert loop.baseline
        self.runner = runner
        self.check = loop.spec.check
        self._hidden_runner = hidden_runner
        self._side_runner = side_runner
        self._base_runs = base_runs
        self._for_a_reviewer = for_a_reviewer
        self._checkpoints = runner.checkout.checkpoints
        self._loop = loop
        self._true_base = true_base
        self._baseline = loop.baseline
        self._ready: str | None = None
        self._edited: dict[str, object] = {}
        # The tests that have been run or skipped on the change.
        self.tests_seen: set[str] = set()
        # By their commits: further checkouts, and the runs that are yet to be asked for.
        self._sides: dict[str, CheckRunner] = {}
        self._ahead: dict[str, TestRun] = {}
        # With no change, the proof's own run is one on the base, and is to be a real one.
        if loop.commit != loop.base and (known := base_runs.proved_pass()):
            self._ahead[loop.base] = known

    def prove(self, early: Iterable[ProofStep], late: Iterable[ProofStep]) -> Proof:
        """The `early` steps come before the hidden check, and the `late` after all else."""
        # Imported here, because the parsers are large, and only a proof needs them.
        from .judgement import Judgement

        commit, project = self._loop.commit, self._loop.spec.project
        if conflicts := self._unresolved_conflicts():
            return Proof(commit=commit, run=None, breaches=(conflicts,))
        try:
            tried = self._try_the_change()
            proof = _through(
                [*early, self._with_hidden_check], Proof(commit=commit, run=tried and tried.run)
            )
            if proof.passed:
                judgement = Judgement(self._loop, self.runner, self.test, lambda: self._on_base)
                if tried:
                    self._run_ahead([self._loop.base, *judgement.commits_to_test(tried)])
                proof = _through(late, judgement.complete(proof, tried))
            elif tried and tried.report:
                proof = proof.but(tests=compare_a_failure(self._on_base, tried.report))
        except NotSetUp as failure:
            return Proof(commit=commit, run=failure.run)
        if not proof.passed:
            return proof.but(protected=None, concerns=())
        paths = [change.path for change in self._checkpoints.changes(self._loop.base, commit)]
        sensitive = matching(project.sensitive if project else ())
        return proof.but(
            touches_dependencies=any(map(DEPENDENCIES.match_file, paths)),
            touches_sensitive=any(map(sensitive.match_file, paths)),
        )

    def hold(self, commit: str) -> None:
        """Has the runner hold this commit, set up. If that cannot be done, the proof fails."""
        if self._ready == commit:
            return
        self.put_aside()
        _set_up(self.runner, commit)
        has_steps = any(part.checks for part in self._loop.spec.parts.values())
        self._ready, self._edited = commit, self.runner.checkout.edited() if has_steps else {}

    def hold_unedited(self, commit: str) -> None:
        """Anew, if a check has rewritten a committed file since set-up."""
        if self._ready == commit and self.runner.checkout.edited() != self._edited:
            self._ready = None
        self.hold(commit)

    def put_aside(self) -> None:
        """Frees the runner's checkout. That of the change spares a reviewer its own set-up."""
        project, dirs = self._loop.spec.project, self.runner.checkout.dirs
        is_private = project and project.hidden_check
        if self._ready == self._loop.commit and self.runner.is_movable and not is_private:
            dirs.move_to(self._for_a_reviewer)
        self._ready = None

    def test(self, commit: str, extent: Extent = "whole") -> TestRun:
        if ahead := self._ahead.pop(commit, None):
            return ahead
        if commit not in self._sides:
            self.hold(commit)
        return self._test_in(self._sides.get(commit, self.runner), extent)

    def _test_in(self, runner: CheckRunner, extent: Extent = "whole") -> TestRun:
        """With the project's own check too, as far as that passed on the base."""
        spec = self._loop.spec
        assert spec.check
        tried = runner.test(spec.check, extent=extent)
        if tried.run.passed and spec.second_check and self._baseline.heeds_the_second_check:
            second = runner.test(spec.second_check, extent=extent)
            if self._baseline.second_check_passed_in_part:
                second = without_old_failures(self._second_check_on_the_base, second)
            reports = [one.report for one in (tried, second) if one.report]
            tried = TestRun((tried if second.run.passed else second).run, merged(reports))
        if tried.report and runner.checkout.commit == self._loop.commit:
            self.tests_seen |= tried.report.results.keys()
        if runner.checkout.commit == self._loop.base:
            self._base_runs.note_proof_run(runner, tried)
        return tried

    @cached_property
    def _second_check_on_the_base(self) -> Report | None:
        assert self._loop.spec.second_check
        runner = self._side_runner("usual")
        _set_up(runner, self._true_base)
        return runner.test(self._loop.spec.second_check, extent="whole").report

    def _run_ahead(self, commits: list[str]) -> None:
        """Side by side. A run that meets any trouble there is made again when it is asked for."""
        known = {*self._ahead, self._loop.commit, *([self._loop.base] * self._has_run_the_base)}
        due = [commit for commit in dict.fromkeys(commits) if commit not in known]
        due = due[: os.cpu_count()]
        if len(due) < 2 or not self.runner.common.shares_nothing or self._loop.traits.is_measured:
            return

        def run(runner: CheckRunner, commit: str) -> TestRun:
            runner = replace(runner, common=runner.common.with_a_share_of(len(due)))
            _set_up(runner, commit)
            return self._test_in(runner)

        sides = {commit: self._side_runner(commit) for commit in due}
        tasks = [partial(run, runner, commit) for commit, runner in sides.items()]
        results = side_by_side(self.runner.common.supervisor, tasks)
        for commit, tried in zip(due, results, strict=True):
            if tried and tried.run.exit_code is not None:
                self._sides[commit], self._ahead[commit] = sides[commit], tried

    @property
    def _has_run_the_base(self) -> bool:
        return "_on_base" in vars(self)

    @cached_property
    def _on_base(self) -> RepeatedRuns:
        first = self._baseline.check
        earlier = first if first and first.commit == self._loop.base else None
        runs = RepeatedRuns(partial(self.test, self._loop.base))
        # If an older run differs, things have changed since, and no test need be flaky.
        if earlier and (not self._baseline.is_remembered or runs.began_like(earlier)):
            runs.count_in(earlier)
        return runs

    def _try_the_change(self) -> TestRun | None:
        """It gets further tries where only tests have failed that also flip on the base."""
        if self._loop.spec.check is None:
            return None
        tried = self.test(self._loop.commit)
        for _ in range(_TRIES_WITH_FLAKY_TESTS):
            failed = {*tried.run.failed}
            if not (0 < len(failed) <= MOST_SUSPECTS and self._on_base.flip(failed, MORE_RUNS)):
                break
            self._ready = None
            tried = self.test(self._loop.commit)
        return tried

    def _with_hidden_check(self, proof: Proof) -> Proof:
        project = self._loop.spec.project
        if not (project and project.hidden_check):
            return proof
        self.hold(proof.commit)
        return proof.but(hidden_check_passed=self._hidden_runner.run_hidden(project.hidden_check))

    def _unresolved_conflicts(self) -> str | None:
        markers, paths = ("grep", "-n", "-E", "^(<{7}|>{7}) "), self._loop.conflicts
        if paths and (
            found := self._checkpoints.git.maybe(*markers, self._loop.commit, "--", *paths)
        ):
            places = (":".join(line.split(":")[1:3]) for line in found.splitlines())
            return f"Conflict markers are left at {head(', '.join(places), 500)}."
        return None


def _set_up(runner: CheckRunner, commit: str) -> None:
    try:
        runner.lay_out(commit)
    except CannotCopyIn as error:
        raise NotSetUp(CheckRun(command="copy", exit_code=1, output=str(error))) from None
    if failed := runner.set_up():
        raise NotSetUp(failed)


def _through(steps: Iterable[ProofStep], proof: Proof) -> Proof:
    for step in steps:
        proof = step(proof) if proof.passed else proof
    return proof
