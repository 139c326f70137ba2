"""Tests a commit where the agent has never been: on a fresh checkout, with a fresh home."""

from collections.abc import Callable
from decimal import Decimal

from treadle_core.learning.knowledge import Knowledge
from treadle_core.loop.evidence import CheckRun, Proof, ProtectedChange
from treadle_core.loop.metrics import RUNS_TO_CONFIRM
from treadle_core.loop.model import Loop
from treadle_core.workspace.bench import Bench
from treadle_core.workspace.breaches import breaches
from treadle_core.workspace.checkout import CannotCopyIn
from treadle_core.workspace.git import printable
from treadle_core.workspace.measuring import Unmeasurable, measure
from treadle_core.workspace.paths import DEPENDENCIES, TESTS, matching
from treadle_core.workspace.protection import Protection

MAX_PROTECTED_DIFF_BYTES = 200_000


class Prover:
    def __init__(self, bench: Bench, hidden_bench: Bench, loop: Loop) -> None:
        """The two benches share a checkout, and differ in their grants."""
        assert loop.baseline
        assert loop.checkpoint
        self._bench = bench
        self._hidden_bench = hidden_bench
        self._conflicts = loop.conflicts
        self._vault = bench.checkout.vault
        self._spec = loop.spec
        self._baseline = loop.baseline
        self._checkpoint = loop.checkpoint
        self._base = loop.baseline.start.commit
        self._trusted = loop.approved.commit if loop.approved else self._base
        self._ready: str | None = None

    def prove(self, knowledge: Knowledge, measure_again_after: Callable[[Decimal], bool]) -> Proof:
        commit, project = self._checkpoint.commit, self._spec.project
        proof = Proof(commit=commit, run=self._unresolved_conflicts() or self._try(commit))
        hidden_check = project.hidden_check if project else None
        if proof.passed and proof.run is None and (hidden_check or knowledge.guards):
            proof = proof.but(run=self._get_ready(commit))
        if proof.passed:
            proof = proof.but(breaches=breaches(self._bench, knowledge, self._base, commit))
        if proof.passed and hidden_check:
            proof = proof.but(hidden_check_passed=self._hidden_bench.run_hidden(hidden_check))
        if not proof.passed:
            return proof
        paths = [change.path for change in self._vault.changes(self._base, commit)]
        protected = self._protected_change()
        # An operator who sees or has seen a change to the tests can judge what no longer runs.
        if (
            proof.run
            and not (protected and protected.needs_approval)
            and self._trusted == self._base
        ):
            proof = proof.but(run=proof.run.held_against(self._baseline.check))
        if proof.passed:
            proof = self._measured(proof.but(protected=protected), measure_again_after)
        if not proof.passed:
            return proof.but(protected=None)
        return proof.but(
            new_tests_fail_on_base=self._new_tests_are_red(),
            touches_dependencies=any(map(DEPENDENCIES.match_file, paths)),
            touches_sensitive=any(
                map(matching(project.sensitive if project else ()).match_file, paths)
            ),
        )

    def _measured(self, proof: Proof, again_after: Callable[[Decimal], bool]) -> Proof:
        """With the protected paths as they were, so that no change to them can move the number."""
        if self._spec.metric is None or (proof.protected and proof.protected.needs_approval):
            return proof
        commit = proof.protected.undone.commit if proof.protected else proof.commit
        if self._ready != commit and (failed := self._get_ready(commit)):
            return proof.but(run=failed)
        try:
            values = measure(self._bench, self._spec.metric.command, RUNS_TO_CONFIRM, again_after)
        except Unmeasurable as failure:
            return proof.but(run=failure.run)
        return proof.but(values=values)

    def _unresolved_conflicts(self) -> CheckRun | None:
        markers = ("grep", "-n", "-E", "^(<{7}|>{7}) ", self._checkpoint.commit)
        found = self._conflicts and self._vault.git.maybe(*markers, "--", *self._conflicts)
        return (
            CheckRun(command="git grep '^<<<<<<< '", exit_code=1, output=found[:4_000])
            if found
            else None
        )

    def _try(self, commit: str) -> CheckRun | None:
        if self._spec.check is None:
            return None
        run = self._get_ready(commit) or self._bench.check(self._spec.check)
        if run.passed and self._spec.second_check and self._baseline.second_check_passed:
            second = self._bench.check(self._spec.second_check)
            return run if second.passed else second
        return run

    def _get_ready(self, commit: str) -> CheckRun | None:
        """Returns what went wrong, if the commit cannot be brought as far as its check."""
        try:
            self._bench.lay_out(commit)
        except CannotCopyIn as error:
            return CheckRun(command="copy", exit_code=1, output=str(error))
        failed = self._bench.set_up()
        self._ready = None if failed else commit
        return failed

    def _protected_change(self) -> ProtectedChange | None:
        commit = self._checkpoint.commit
        touched = Protection(self._vault, self._spec, self._base).touched(self._trusted, commit)
        if not touched:
            return None
        originals = {path: change.original for path, change in touched.items()}
        undone = self._vault.commit_with(commit, originals, "Undo changes to protected paths")
        run = self._try(undone)
        return ProtectedChange(
            paths=tuple(map(printable, touched)),
            diff=self._vault.diff(undone, commit, MAX_PROTECTED_DIFF_BYTES),
            only_adds_test_lines=all(change.only_adds_test_lines for change in touched.values()),
            passes_with_originals=run is None or run.passed,
            undone=self._vault.checkpoint(self._base, undone),
        )

    def _new_tests_are_red(self) -> bool:
        if self._spec.check is None or self._baseline.is_red or not self._checkpoint.adds_tests:
            return False
        changes = self._vault.changes(self._base, self._checkpoint.commit)
        tests = {change.path: change.after for change in changes if TESTS.match_file(change.path)}
        if self._get_ready(self._vault.commit_with(self._base, tests, "The base with new tests")):
            return False
        return not self._bench.check(self._spec.check).passed
