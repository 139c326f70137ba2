"""Tests a commit where the agent has never been: on a fresh checkout, with a fresh home."""

from collections.abc import Callable, Iterable
from functools import cached_property, partial

from treadle_core.loop.evidence import CheckRun, Proof
from treadle_core.loop.model import Loop
from treadle_core.test_results.report import merged
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkout import CannotCopyIn
from treadle_core.workspace.path_patterns import DEPENDENCIES, matching
from treadle_core.workspace.test_runs import TestRun
from .comparison import compare_a_failure
from .repeated_runs import RepeatedRuns

# A test that fails on the change and passed on the base gets this many more runs on each.
_MORE_RUNS = 2
_MOST_SUSPECTS = 3

ProofStep = Callable[[Proof], Proof]


class NotSetUp(Exception):
    def __init__(self, run: CheckRun) -> None:
        self.run = run


class Prover:
    def __init__(self, runner: CheckRunner, hidden_runner: CheckRunner, loop: Loop) -> None:
        """The two runners share a checkout, and differ in their grants."""
        assert loop.baseline
        self.runner = runner
        self._hidden_runner = hidden_runner
        self._checkpoints = runner.checkout.checkpoints
        self._loop = loop
        self._baseline = loop.baseline
        self._ready: str | None = None

    def prove(self, early: Iterable[ProofStep], late: Iterable[ProofStep]) -> Proof:
        """The `early` steps come before the hidden check, and the `late` after all else."""
        # Imported here, because the parsers are large, and only a proof needs them.
        from .judgement import Judgement

        commit, project = self._loop.commit, self._loop.spec.project
        if conflicts := self._unresolved_conflicts():
            return Proof(commit=commit, run=conflicts)
        try:
            tried = self._try_the_change()
            proof = _through(
                [*early, self._with_hidden_check], Proof(commit=commit, run=tried and tried.run)
            )
            if proof.passed:
                judgement = Judgement(self._loop, self.runner, self.test, lambda: self._on_base)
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
        self._ready = None
        try:
            self.runner.lay_out(commit)
        except CannotCopyIn as error:
            raise NotSetUp(CheckRun(command="copy", exit_code=1, output=str(error))) from None
        if failed := self.runner.set_up():
            raise NotSetUp(failed)
        self._ready = commit

    def test(self, commit: str) -> TestRun:
        """With the project's own check too, where that passed on the base."""
        spec = self._loop.spec
        assert spec.check
        self.hold(commit)
        tried = self.runner.test(spec.check, to_the_end=True)
        if tried.run.passed and spec.second_check and self._baseline.second_check_passed:
            second = self.runner.test(spec.second_check, to_the_end=True)
            reports = [one.report for one in (tried, second) if one.report]
            tried = TestRun((tried if second.run.passed else second).run, merged(reports))
        return tried

    @cached_property
    def _on_base(self) -> RepeatedRuns:
        first = self._baseline.check
        earlier = first if first and first.commit == self._loop.base else None
        return RepeatedRuns(partial(self.test, self._loop.base), earlier)

    def _try_the_change(self) -> TestRun | None:
        """It gets further tries where only tests have failed that also flip on the base."""
        if self._loop.spec.check is None:
            return None
        tried = self.test(self._loop.commit)
        for _ in range(_MORE_RUNS):
            failed = {*tried.run.failed}
            if not (0 < len(failed) <= _MOST_SUSPECTS and self._on_base.flip(failed, _MORE_RUNS)):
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

    def _unresolved_conflicts(self) -> CheckRun | None:
        markers, paths = ("grep", "-n", "-E", "^(<{7}|>{7}) "), self._loop.conflicts
        if paths and (
            found := self._checkpoints.git.maybe(*markers, self._loop.commit, "--", *paths)
        ):
            return CheckRun(command="git grep '^<<<<<<< '", exit_code=1, output=found[:4_000])
        return None


def _through(steps: Iterable[ProofStep], proof: Proof) -> Proof:
    for step in steps:
        proof = step(proof) if proof.passed else proof
    return proof
