"""Finds what may have proved nothing, among the tests and scripts that steps have waited for."""

import re
from collections.abc import Iterator
from functools import cached_property
from keyword import kwlist
from typing import NamedTuple

from treadle_core.jobs.context import JobContext
from treadle_core.loop.evidence import CheckRun, Concern, Proof
from treadle_core.proof.concerns.dropped_code import adds_tests_and_no_assertion
from treadle_core.proof.concerns.edits import Version
from treadle_core.proof.edited_tests import titles_in
from treadle_core.proof.prover import Prover
from treadle_core.proof.syntax import language_of
from treadle_core.text import head
from treadle_core.workspace.checkpoint_repo import Change
from treadle_core.workspace.git import printable
from treadle_core.workspace.path_patterns import DEPENDENCIES, TESTS
from .missing_checks import waits_for_a_test
from .picked_tests import is_declared, may_pick, new_tests_in
from .state import PlanSpec, PlanState, stem_of


class _RedStep(NamedTuple):
    title: str
    first: CheckRun
    last: CheckRun


class SuppliedTests:
    def __init__(self, ctx: JobContext, prover: Prover, proof: Proof) -> None:
        self._ctx = ctx
        self._prover = prover
        self._red = [*_red_steps(ctx, proof)]
        self._waited = [one for one in self._red if waits_for_a_test(one.first)]
        self._changes = [*ctx.checkpoints.changes(ctx.loop.base, proof.commit)] if self._red else []
        agreed = {test.path for test in ctx.loop.spec[PlanSpec].acceptance_tests}
        self._own = [one for one in self._changes if one.path not in agreed]
        self._tests = [one for one in self._own if TESTS.match_file(one.path)]

    def concerns(self) -> Iterator[Concern]:
        yield from self._without_a_test()
        yield from self._asserting_nothing()
        for step in self._waited:
            yield from self._of(step)
        yield from self._fewer_than_the_steps()

    def _fewer_than_the_steps(self) -> Iterator[Concern]:
        versions = [self._versions(one) for one in self._tests if language_of(one.path)]
        tests = sum(len(new_tests_in(new.text, old.text)) for old, new in versions)
        if 0 < tests < (steps := sum(bool(one.last.ran) for one in self._waited)):
            text = f"{steps} steps waited for a test, and the agent has written only {tests}."
            yield _at(self._tests[0], text)

    def _without_a_test(self) -> Iterator[Concern]:
        """Some runners pass a file that defines none."""
        new = [one for one in self._tests if one.is_new and language_of(one.path)]
        empty = [one for one in new if not self._has_a_test(self._versions(one)[1])]
        is_all_there_is = empty == new and self._waited
        for one in empty:
            name = one.path.rpartition("/")[2]
            if is_all_there_is or any(name in step.first.command for step in self._red):
                yield _at(one, "A step's check runs this new file, and no test was found in it.")

    def _has_a_test(self, file: Version) -> bool:
        seen = self._prover.tests_seen
        return bool(titles_in(file.lines)) or any(is_declared(name, file.text) for name in seen)

    def _asserting_nothing(self) -> Iterator[Concern]:
        """In old files. The proof itself looks at new ones."""
        for one in self._tests if self._waited else ():
            is_old_code = language_of(one.path) and not one.is_new
            if is_old_code and adds_tests_and_no_assertion(*self._versions(one)):
                text = "A step waited for a new test, and those in this file assert nothing."
                yield _at(one, text)

    def _of(self, step: _RedStep) -> Iterator[Concern]:
        if not self._own:
            return
        check, place = f"The check of “{step.title}”", self._place_of(step.last)
        if not step.last.ran:
            yield _at(place, f"{check} runs what the agent supplied, and no test was seen.")
        elif step.last.ran < self._ctx.loop.spec[PlanSpec].checks.count(step.last.command):
            yield _at(place, f"{check} serves more steps than it has tests.")
        elif self._tests and step.last.skipped > step.first.skipped:
            yield _at(place, f"{check} skips a test that the agent supplied.")
        elif self._tests:
            old = self._on_the_old_code(step.last.command)
            if old.passed and old.ran:
                yield _at(place, f"{check} passes on the old code too, given the agent's tests.")
            elif self._has_only_idle_tests(step.last.command, old):
                yield _at(place, f"{check} picks only tests that use nothing new.")

    def _on_the_old_code(self, check: str) -> CheckRun:
        self._prover.hold_unedited(self._base_with_the_tests)
        return self._prover.runner.check(check)

    @cached_property
    def _base_with_the_tests(self) -> str:
        tests = {one.path: one.after for one in self._changes if TESTS.match_file(one.path)}
        return self._ctx.checkpoints.commit_with(self._ctx.loop.base, tests, "Only the new tests")

    def _has_only_idle_tests(self, check: str, old: CheckRun) -> bool:
        """If their file does not load on the old code, that may be for another test's sake."""
        picked = {
            title: code
            for one in self._tests
            if language_of(one.path)
            for before, after in [self._versions(one)]
            for title, code in new_tests_in(after.text, before.text).items()
            if may_pick(check, one.path, after.text, title)
        }
        paths = [one.path for one in self._tests]
        modules = [*paths, *(path.removesuffix(".py").replace("/", ".") for path in paths)]
        failed = [name for name in old.failed if not any(one.endswith(name) for one in modules)]
        has_failed_by_name = any(title in name for title in picked for name in failed)
        uses_some = any(_names_in(code) & self._new_names for code in picked.values())
        return bool(picked) and not (has_failed_by_name or uses_some)

    @cached_property
    def _new_names(self) -> set[str]:
        names = set[str]()
        for one in self._own:
            if language_of(one.path) and one not in self._tests:
                old, new = self._versions(one)
                names |= _names_in(f"{new.text} {one.path * one.is_new}") - _names_in(old.text)
        return names

    def _place_of(self, check: CheckRun) -> Change:
        """The changed file that it most likely runs."""
        words = {*re.findall(r"[\w-]+", check.command)}
        named = [one for one in self._own if stem_of(one.path) in words]
        manifests = [one for one in self._own if DEPENDENCIES.match_file(one.path)]
        others = [*self._tests, *manifests] if check.ran else [*manifests, *self._tests]
        return [*named, *others, *self._own][0]

    def _versions(self, change: Change) -> tuple[Version, Version]:
        old, new = (
            Version(change.path, self._ctx.checkpoints.content(entry), is_a_test=True)
            for entry in (change.before, change.after)
        )
        return old, new


def _red_steps(ctx: JobContext, proof: Proof) -> Iterator[_RedStep]:
    if (start := ctx.loop[PlanState].start) and proof.steps:
        steps = ctx.loop.spec[PlanSpec].steps
        for step, first, last in zip(steps, start.steps.runs, proof.steps.runs, strict=True):
            if first and last and not first.passed:
                yield _RedStep(head(step.title, 100), first, last)


def _names_in(code: str) -> set[str]:
    return {*re.findall(r"[^\W\d]\w+", code)} - {*kwlist, "self", "len"}


def _at(change: Change, text: str) -> Concern:
    return Concern(path=printable(change.path), line=1, text=text)
