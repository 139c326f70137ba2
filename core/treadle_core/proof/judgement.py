"""What a passing check is worth: whether anything was red, and what became of the old tests."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from treadle_core.loop.evidence import BaseResult, Concern, Proof, ProtectedChange, TestChanges
from treadle_core.loop.model import Loop
from treadle_core.test_results.report import Report
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.git import printable
from treadle_core.workspace.path_patterns import DEPENDENCIES, PROSE, TESTS
from treadle_core.workspace.test_runs import Extent, TestRun
from .comparison import (
    compare,
    listed,
    members_of,
    no_longer_run,
    partly_skipped,
    whole_test,
    without_lifted_marks,
)
from .concerns import Circumstances, find_concerns
from .concerns.silenced_checkers import checkers_in
from .edited_tests import EditedTests, titles_in
from .protected_paths import Entries, Protection
from .repeated_runs import MORE_RUNS, MOST_SUSPECTS, RepeatedRuns
from .syntax import language_of

MAX_PROTECTED_DIFF_BYTES = 200_000
# Prose seldom mends a check, so there the base must fail this often before luck is ruled out.
_RUNS_FOR_PROSE = 6
_TOO_LITTLE_COVERAGE = re.compile(
    r"(?i)coverage.*(threshold|not reached|less than|fail.under|not me)"
)
_SELECTS = re.compile(r" (-k|-t|-run|-g|--grep|--test-name-pattern|--testNamePattern)[ =]")
_NO_REPORT = Report([])


class Judgement:
    def __init__(
        self,
        loop: Loop,
        runner: CheckRunner,
        test: Callable[[str, Extent], TestRun],
        on_base: Callable[[], RepeatedRuns],
    ) -> None:
        self._loop = loop
        self._checkpoints = runner.checkout.checkpoints
        self._words = runner.words
        self._test = test
        self._on_base = on_base
        self._change = Protection(self._checkpoints, loop.spec, loop.base).sort(loop.commit)
        self._commits: dict[frozenset[object], str] = {}

    def complete(self, proof: Proof, new: TestRun | None) -> Proof:
        """`new` is the run that passed, if the loop has a check."""
        proof = proof.but(edited_tests=tuple(map(printable, self._change.edited_tests))[:100])
        if new:
            proof, red = self._by_tests(proof, new)
        else:
            # With no check, only a person can tell what an edit does to a test.
            is_harmless = self._only_adds_to_tests()
            proof, red = proof.but(on_base="green", protected=self._protected(is_harmless)), set()
        was_red, span = proof.on_base == "red", (self._loop.base, self._loop.commit)
        checkers, goal = checkers_in(self._words), self._loop.spec.goal
        tests_came_first = was_red or self._loop.traits.has_red_steps
        check = Circumstances(checkers, tests_came_first, was_red and not red, goal)
        concerns = find_concerns(self._checkpoints, span, self._change, check)
        return proof.but(concerns=(*proof.concerns, *self._own_checks(), *concerns))

    def _own_checks(self) -> Iterator[Concern]:
        """A step may name a script that the agent then writes to do nothing."""
        for path in sorted(self._change.new_scripts) if self._loop.traits.has_red_steps else ():
            code = self._checkpoints.read(self._loop.commit, path) or ""
            if not (TESTS.match_file(path) and language_of(path) and titles_in(code.split("\n"))):
                text = "A step's check runs this new file, so it decides whether that step passes."
                yield Concern(path=printable(path), line=1, text=text)

    def commits_to_test(self, new: TestRun) -> list[str]:
        """Those that `complete` is likely to ask about, beside the base."""
        was_red = self._loop.baseline is not None and self._loop.baseline.is_red
        with_new_tests = None if was_red else self._base_with_new_tests
        return [*filter(None, (self._commit_with_old_tests(new), with_new_tests))]

    def _by_tests(self, proof: Proof, new: TestRun) -> tuple[Proof, set[str]]:
        """With the tests that were red on the base."""
        base, change = self._on_base(), self._change
        is_prose = all(map(PROSE.match_file, [*change.source, *change.tests_alone]))
        base.confirm(_RUNS_FOR_PROSE if is_prose and self._loop.has_a_change else 2)
        if _saw_tests(base.first) and not (new.report if base.report.ran else _saw_tests(new)):
            return proof.but(run=new.run.but(is_cut_short=True)), set()
        has_only_new_tests = self._runs_only_new_tests(base, new)
        if (has_only_new_tests or not base.is_red) and (gone := self._new_tests_dodged(base, new)):
            return _having_dodged(proof, new, gone), set()
        if has_only_new_tests:
            return self._by_new_tests(proof, base, new), set()
        old = without_lifted_marks(self._with_old_tests(new), base.report, _passed(new))
        red = base.red if base.is_red else set()
        if (dodged := self._dodged(base, old, red)) and not change.has_released_tests:
            left_out = _what_became_of(red, base.report, old.report or _NO_REPORT)
            return proof.but(run=new.run.but(dodged=dodged), tests=left_out), set()
        holds = old.run.passed or self._is_excused(base.first, old, new)
        on_base: BaseResult = "red" if base.is_red else "flaky" if base.has_failed else "green"
        if on_base == "red" and (dodged or not (holds or (red and red <= _passed(old)))):
            on_base = "rewritten"
        red_new = None if base.is_red else self._new_tests_on_base(base, new)
        # Where the old tests could not even be built, nothing is known against any of them.
        as_they_were = old.report if old.report or old.run.passed else new.report
        reports = (base.report, as_they_were or _NO_REPORT, new.report or _NO_REPORT)
        went_green = red | (red_new or set())
        tests = compare(*reports, base.flaky, went_green, self._edits()) if new.report else None
        # Old tests that neither run has reached would pass for new ones.
        has_stages = "&&" in new.run.command or self._loop.spec.second_check
        is_partial = base.is_red and not old.run.passed and has_stages
        if tests and (is_partial or not change.tests_alone):
            tests = tests.but(added=())
        proof = proof.but(on_base=on_base, new_tests_fail_on_base=red_new is not None, tests=tests)
        proof = proof.but(concerns=self._unseen_skips(base, old))
        is_harmless = holds and not (change.settings or self._has_lost_tests(tests, old, new))
        return proof.but(protected=self._protected(is_harmless, None if holds else old, tests)), red

    def _runs_only_new_tests(self, base: RepeatedRuns, new: TestRun) -> bool:
        """Then the base fails for want of what the check names, and not for its code."""
        if not (base.is_red and self._change.tests_alone) or base.report.ran:
            return False
        if not _passed(new):
            return self._runs_only_a_steps_new_script(new)
        files = [PurePosixPath(path) for path in self._change.new_tests]
        names = {*(file.name for file in files), *(file.stem for file in files if "_" in file.stem)}
        names |= {name.rpartition("::")[2] for name in _passed(new) if "::" in name}
        named = re.findall(r"[\w.-]+", new.run.command)
        is_named = any({word, word.rpartition(".")[2]} & names for word in named)
        has_old_tests = any(map(TESTS.match_file, self._checkpoints.entries(self._loop.base)))
        is_selected = _SELECTS.search(new.run.command) and self._test_texts().new_among(
            _passed(new)
        )
        return is_named or (base.first.run.ran_no_tests and bool(is_selected or not has_old_tests))

    def _runs_only_a_steps_new_script(self, new: TestRun) -> bool:
        """That is a concern, and so goes to a reviewer."""
        change = self._change
        is_named = any(path in new.run.command for path in change.new_scripts & {*change.new_tests})
        return self._loop.traits.has_red_steps and is_named and not change.edited_tests

    def _by_new_tests(self, proof: Proof, base: RepeatedRuns, new: TestRun) -> Proof:
        red = self._new_tests_on_base(base, new)
        # The base ran no test, so only the change's text tells new ones from old.
        added = self._test_texts().new_among(_passed(new))
        seen_red = self._red_runs_of_new_tests.red if self._red_runs_of_new_tests else set()
        tests = TestChanges(fixed=listed((red or set()) & (added | seen_red)), added=listed(added))
        proof = proof.but(on_base="green", new_tests_fail_on_base=red is not None, tests=tests)
        protected = self._protected(self._only_adds_to_tests())
        return proof.but(protected=protected and protected.but(passes_with_originals=None))

    def _commit_with_old_tests(self, new: TestRun) -> str:
        """The new code under the base's tests and settings. To a checker, tests are code too."""
        change = self._change
        is_only_checked = not _saw_tests(new) and checkers_in(self._words)
        if is_only_checked and not any("test" in word for word in self._words):
            originals = change.settings
        else:
            originals = change.settings | change.edited_tests | change.new_tests
        return self._commit_with(originals)

    def _with_old_tests(self, new: TestRun) -> TestRun:
        if (commit := self._commit_with_old_tests(new)) == self._loop.commit:
            return new
        old = self._test(commit, "whole")
        if self._is_by_a_checker and _saw_tests(new) and not (old.run.passed or old.report):
            # The checker has objected to the old tests' files, before they could run.
            old = self._test(commit, "every_step")
        for _ in range(MORE_RUNS):
            failed = {*old.run.failed} - self._on_base().red
            # Only a test that has just passed in its other form can be flaky.
            if not (0 < len(failed) <= MOST_SUSPECTS and failed & _passed(new)):
                break
            if (again := self._test(commit, "whole")).run.passed:
                self._on_base().flip(failed, MORE_RUNS)
                return again
        return old

    @property
    def _is_by_a_checker(self) -> bool:
        """Whether a linter or a type checker, and no test, has made the base red."""
        base, checkers = self._on_base(), checkers_in(self._words) - {"coverage gate"}
        return bool(checkers) and base.is_red and not (base.red or self._change.settings)

    def _dodged(self, base: RepeatedRuns, old: TestRun, red: set[str]) -> int:
        """How many tests were red on the base, and now neither pass nor fail."""
        if old.run.failing or not old.run.passed:
            return 0
        if old.report is None:
            before, after = base.first.run, old.run
            return max(0, (before.ran or 0) - (after.ran or 0)) if base.is_red else 0
        # The tests of a file that could not be loaded had no names, so some new name must show.
        unloaded = [name for name in red - base.report.ran if not members_of(name, base.report.ran)]
        is_unloaded = unloaded and not old.report.passed - base.report.passed
        whole = old.report.ran - partly_skipped(base.report, old.report)
        return len((red & base.report.ran) - whole) + bool(is_unloaded)

    def _unseen_skips(self, base: RepeatedRuns, old: TestRun) -> tuple[Concern, ...]:
        """Old tests that are skipped, and that the base's run ended before."""
        skipped = (old.report or _NO_REPORT).having("skipped") - base.report.results.keys()
        skipped = {name for name in skipped if not members_of(name, base.report.ran)}
        skipped = {name for name in skipped if whole_test(name) not in base.report.ran}
        if not (skipped and base.is_red and self._change.source):
            return ()
        text = f"`{min(skipped)}` is skipped, and was not reached on the base. This may be why."
        return (Concern(path=printable(self._change.source[0]), line=1, text=text),)

    def _is_excused(self, base: TestRun, old: TestRun, new: TestRun) -> bool:
        """Whether the check failed there only for want of the new tests."""
        if old.run.failed and {*old.run.failed} <= self._on_base().flaky:
            # An edit may be why such a test passes now, and failed in each run as it was.
            return not self._change.edited_tests
        if self._change.settings:
            return False
        if old.report and old.report.ran:
            is_clean = old.report.is_whole and not old.report.failed
            is_too_little = _TOO_LITTLE_COVERAGE.search(old.run.output)
            return is_clean and bool(
                is_too_little or self._is_by_a_checker or not self._change.edited_tests
            )
        return _saw_tests(new) and not (
            _saw_tests(base) or base.report or self._change.edited_tests
        )

    def _new_tests_on_base(self, base: RepeatedRuns, new: TestRun) -> set[str] | None:
        """Those that fail there, as far as they have names. None if that run is not red."""
        change = self._change
        has_code = any(not DEPENDENCIES.match_file(path) for path in change.source)
        if (runs := self._red_runs_of_new_tests) is None:
            return None
        if named := (runs.red & _passed(new)) - base.flaky:
            return named
        # A file that does not load, or a build that fails, may only lack a new dependency.
        is_unnamed = not runs.red & runs.report.ran
        has_more = not new.report or _passed(new) - base.report.passed or change.edited_tests
        if is_unnamed and has_code and has_more and (base.is_red or not base.has_failed):
            return _passed(new) - base.report.results.keys() or runs.red
        return None

    def _new_tests_dodged(self, base: RepeatedRuns, new: TestRun) -> set[str]:
        """Those that fail on the base's code, and that the new code keeps from running."""
        runs = self._red_runs_of_new_tests
        if not (runs and new.report) or self._change.has_released_tests:
            return set()
        red = (runs.red & runs.report.ran) - base.report.ran - base.flaky
        return no_longer_run(red, runs.report, new.report)

    @cached_property
    def _red_runs_of_new_tests(self) -> RepeatedRuns | None:
        if (commit := self._base_with_new_tests) is None:
            return None
        extents: Iterator[Extent] = iter(("whole", "failures"))
        runs = RepeatedRuns(lambda: self._test(commit, next(extents)))
        runs.confirm()
        return runs if runs.is_red else None

    def _has_lost_tests(self, tests: TestChanges | None, old: TestRun, new: TestRun) -> bool:
        if self._change.has_released_tests:
            return False
        if tests:
            return bool(tests.broken or tests.missing)
        if new.run.ran is not None:
            return new.run.ran < max(old.run.ran or 0, self._on_base().first.run.ran or 0)
        return not self._change.edited_tests.keys() <= self._entries.keys()

    def _edits(self) -> EditedTests | None:
        return self._test_texts() if self._change.edited_tests else None

    def _test_texts(self) -> EditedTests:
        as_they_were, entries = self._change.edited_tests | self._change.new_tests, self._entries
        as_they_are = (entries[path] for path in as_they_were if path in entries)
        old, new = (
            b"\n".join(map(self._checkpoints.content, files)).decode(errors="replace").split("\n")
            for files in (as_they_were.values(), as_they_are)
        )
        return EditedTests(old, new)

    def _only_adds_to_tests(self) -> bool:
        changes = self._checkpoints.changes(self._loop.base, self._loop.commit)
        edits = (one for one in changes if one.path in self._change.edited_tests)
        return not self._change.settings and all(one.only_adds_lines for one in edits)

    def _protected(
        self, is_harmless: bool, failed: TestRun | None = None, tests: TestChanges | None = None
    ) -> ProtectedChange | None:
        originals = self._change.settings | self._change.edited_tests
        if failed and not originals:
            originals = self._change.new_tests
        if is_harmless and not originals:
            return None
        undone = self._commit_with(originals)
        return ProtectedChange(
            paths=tuple(map(printable, originals)),
            settings=tuple(map(printable, self._change.settings)),
            diff=self._checkpoints.diff(undone, self._loop.commit, MAX_PROTECTED_DIFF_BYTES),
            is_harmless=is_harmless or self._was_approved(originals, tests),
            passes_with_originals=failed is None,
            output=failed.run.output if failed else "",
            undone=self._checkpoints.checkpoint(self._loop.base, undone),
        )

    def _was_approved(self, originals: Entries, tests: TestChanges | None) -> bool:
        """In an earlier commit, since which these paths and the tests at stake are as they were."""
        if (approved := self._loop.approved) is None:
            return False
        since = {one.path for one in self._checkpoints.changes(approved.commit, self._loop.commit)}
        is_known = not tests or {*tests.broken, *tests.missing} <= {*approved.tests}
        return is_known and since.isdisjoint(originals)

    def _commit_with(self, entries: Entries) -> str:
        message = "Undo changes to protected paths"
        commit, key = self._loop.commit, frozenset(entries.items())
        if entries and key not in self._commits:
            self._commits[key] = self._checkpoints.commit_with(commit, entries, message)
        return self._commits.get(key, commit)

    @cached_property
    def _base_with_new_tests(self) -> str | None:
        if not (self._change.tests_alone and self._change.source):
            return None
        return self._checkpoints.commit_with(self._loop.base, self._change.tests_alone, "New tests")

    @cached_property
    def _entries(self) -> Entries:
        return self._checkpoints.entries(self._loop.commit)


def _having_dodged(proof: Proof, new: TestRun, tests: set[str]) -> Proof:
    skipped = tests & (new.report or _NO_REPORT).results.keys()
    left_out = TestChanges(missing=listed(tests), skipped=listed(skipped))
    return proof.but(run=new.run.but(dodged=len(tests)), tests=left_out)


def _what_became_of(red: set[str], before: Report, after: Report) -> TestChanges:
    partly = partly_skipped(before, after)
    return TestChanges(
        fixed=listed((red & after.passed) - partly),
        missing=listed((red - after.ran) | (red & partly)),
        skipped=listed(red & (after.having("skipped") | partly)),
    )


def _saw_tests(tried: TestRun) -> bool:
    return bool(tried.run.ran)


def _passed(tried: TestRun) -> set[str]:
    return tried.report.passed if tried.report else set()
