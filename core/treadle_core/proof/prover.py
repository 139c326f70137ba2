"""Tests a commit where the agent has never been: on a fresh checkout, with a fresh home."""

from collections.abc import Callable, Iterable

from treadle_core.loop.evidence import CheckRun, Proof, ProtectedChange
from treadle_core.loop.model import Loop
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkout import CannotCopyIn
from treadle_core.workspace.git import printable
from treadle_core.workspace.path_patterns import DEPENDENCIES, TESTS, matching
from .protected_paths import Protection

MAX_PROTECTED_DIFF_BYTES = 200_000


ProofStep = Callable[[Proof], Proof]


class Prover:
    def __init__(self, runner: CheckRunner, hidden_runner: CheckRunner, loop: Loop) -> None:
        """The two runners share a checkout, and differ in their grants."""
        assert loop.baseline
        assert loop.checkpoint
        self.runner = runner
        self._hidden_runner = hidden_runner
        self._conflicts = loop.conflicts
        self._checkpoints = runner.checkout.checkpoints
        self._spec = loop.spec
        self._baseline = loop.baseline
        self._checkpoint = loop.checkpoint
        self._base = loop.base
        self._trusted = loop.approved.commit if loop.approved else self._base
        self._ready: str | None = None

    def prove(self, early: Iterable[ProofStep], late: Iterable[ProofStep]) -> Proof:
        """The `early` steps come before the hidden check, and the `late` after all else."""
        commit, project = self._checkpoint.commit, self._spec.project
        proof = Proof(commit=commit, run=self._unresolved_conflicts() or self._try(commit))
        hidden_check = project.hidden_check if project else None
        proof = _through(early, proof)
        if proof.passed and hidden_check:
            proof = self.readied(proof, commit)
        if proof.passed and hidden_check:
            proof = proof.but(hidden_check_passed=self._hidden_runner.run_hidden(hidden_check))
        if not proof.passed:
            return proof
        paths = [change.path for change in self._checkpoints.changes(self._base, commit)]
        protected = self._protected_change()
        # An operator who sees or has seen a change to the tests can judge what no longer runs.
        if (
            proof.run
            and not (protected and protected.needs_approval)
            and self._trusted == self._base
        ):
            proof = proof.but(run=proof.run.held_against(self._baseline.check))
        proof = _through(late, proof.but(protected=protected))
        if not proof.passed:
            return proof.but(protected=None)
        return proof.but(
            new_tests_fail_on_base=self._new_tests_are_red(),
            touches_dependencies=any(map(DEPENDENCIES.match_file, paths)),
            touches_sensitive=any(
                map(matching(project.sensitive if project else ()).match_file, paths)
            ),
        )

    def readied(self, proof: Proof, commit: str) -> Proof:
        """Has the runner hold this commit, set up. The proof fails if that cannot be done."""
        failed = None if self._ready == commit else self._get_ready(commit)
        return proof.but(run=failed) if failed else proof

    def _unresolved_conflicts(self) -> CheckRun | None:
        markers = ("grep", "-n", "-E", "^(<{7}|>{7}) ", self._checkpoint.commit)
        found = self._conflicts and self._checkpoints.git.maybe(*markers, "--", *self._conflicts)
        return (
            CheckRun(command="git grep '^<<<<<<< '", exit_code=1, output=found[:4_000])
            if found
            else None
        )

    def _try(self, commit: str) -> CheckRun | None:
        if self._spec.check is None:
            return None
        run = self._get_ready(commit) or self.runner.check(self._spec.check)
        if run.passed and self._spec.second_check and self._baseline.second_check_passed:
            second = self.runner.check(self._spec.second_check)
            return run if second.passed else second
        return run

    def _get_ready(self, commit: str) -> CheckRun | None:
        """Returns what went wrong, if the commit cannot be brought as far as its check."""
        try:
            self.runner.lay_out(commit)
        except CannotCopyIn as error:
            return CheckRun(command="copy", exit_code=1, output=str(error))
        failed = self.runner.set_up()
        self._ready = None if failed else commit
        return failed

    def _protected_change(self) -> ProtectedChange | None:
        commit = self._checkpoint.commit
        touched = Protection(self._checkpoints, self._spec, self._base).touched(
            self._trusted, commit
        )
        if not touched:
            return None
        originals = {path: change.original for path, change in touched.items()}
        undone = self._checkpoints.commit_with(commit, originals, "Undo changes to protected paths")
        run = self._try(undone)
        return ProtectedChange(
            paths=tuple(map(printable, touched)),
            diff=self._checkpoints.diff(undone, commit, MAX_PROTECTED_DIFF_BYTES),
            only_adds_test_lines=all(change.only_adds_test_lines for change in touched.values()),
            passes_with_originals=run is None or run.passed,
            undone=self._checkpoints.checkpoint(self._base, undone),
        )

    def _new_tests_are_red(self) -> bool:
        if self._spec.check is None or self._baseline.is_red or not self._checkpoint.adds_tests:
            return False
        changes = self._checkpoints.changes(self._base, self._checkpoint.commit)
        tests = {change.path: change.after for change in changes if TESTS.match_file(change.path)}
        if self._get_ready(
            self._checkpoints.commit_with(self._base, tests, "The base with new tests")
        ):
            return False
        return not self.runner.check(self._spec.check).passed


def _through(steps: Iterable[ProofStep], proof: Proof) -> Proof:
    for step in steps:
        proof = step(proof) if proof.passed else proof
    return proof
