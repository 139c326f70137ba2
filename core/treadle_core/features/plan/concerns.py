"""Finds the tests of a plan that may have proved nothing, for a reviewer to look at."""

import re
from collections.abc import Iterator

from treadle_core.jobs.context import JobContext
from treadle_core.loop.evidence import Concern, Proof
from treadle_core.loop.model import Loop
from treadle_core.proof.concerns.dropped_code import adds_tests_and_no_assertion
from treadle_core.proof.concerns.edits import Version
from treadle_core.proof.edited_tests import titles_in
from treadle_core.proof.syntax import language_of
from treadle_core.text import head
from treadle_core.workspace.git import printable
from treadle_core.workspace.path_patterns import TESTS
from .missing_checks import cannot_run
from .state import PlanSpec, PlanState, never_named, stem_of


def never_run(loop: Loop, seen: set[str]) -> Iterator[Concern]:
    """The first in each file. Where no runner was heard, only a script can be missed."""
    unnamed, said = never_named(loop), "".join(f"{name}\n" for name in seen)
    for test in loop.spec[PlanSpec].acceptance_tests:
        old = {*titles_in((test.replaces or "").split("\n")).values()}
        titles = titles_in(test.text.split("\n")) if seen else {}
        unseen = [
            (line, one)
            for line, one in titles.items()
            if one not in old and not re.search(rf"{re.escape(one)}\W", said)
        ]
        if test.path.endswith(".sh") and test.path in unnamed:
            unseen = [(1, test.path)]
        for line, title in unseen[:1]:
            text = (
                f"No check was seen to run the acceptance test “{head(title, 100)}”. It may fail."
            )
            yield Concern(path=test.path, line=line, text=text)


def without_a_test(ctx: JobContext, commit: str) -> Iterator[Concern]:
    """A step may wait for the agent's test, and some runners pass a file that defines none."""
    if (start := ctx.loop[PlanState].start) is None:
        return
    agreed = {test.path for test in ctx.loop.spec[PlanSpec].acceptance_tests}
    new = [
        one
        for one in ctx.checkpoints.changes(ctx.loop.base, commit)
        if one.is_new and TESTS.match_file(one.path) and language_of(one.path)
        if one.path not in agreed
    ]
    texts = {one.path: ctx.checkpoints.blob(one.after).decode(errors="replace") for one in new}
    empty = {path for path, text in texts.items() if not titles_in(text.split("\n"))}
    red = [run for run in start.steps.runs if run and not run.passed]
    is_all_there_is = empty == texts.keys() and any(map(cannot_run, red))
    for path in sorted(empty):
        if is_all_there_is or any(path.rpartition("/")[2] in run.command for run in red):
            text = "A step's check runs this new file, and no test was found in it."
            yield Concern(path=printable(path), line=1, text=text)


def skipping_its_tests(ctx: JobContext, proof: Proof) -> Iterator[Concern]:
    """The test that would show a step to be done may be the one that is skipped."""
    if not ((start := ctx.loop[PlanState].start) and proof.steps):
        return
    runs = zip(ctx.loop.spec[PlanSpec].steps, start.steps.runs, proof.steps.runs, strict=True)
    changes = ctx.checkpoints.changes(start.checkpoint.commit, proof.commit)
    tests = [one.path for one in changes if TESTS.match_file(one.path)]
    for step, first, last in runs:
        if tests and first and last and cannot_run(first) and last.skipped > first.skipped:
            path = next((one for one in tests if stem_of(one) in last.command), tests[0])
            text = f"The check of “{head(step.title, 100)}” skips a test that the agent supplied."
            yield Concern(path=printable(path), line=1, text=text)


def asserting_nothing(ctx: JobContext, commit: str) -> Iterator[Concern]:
    """A step may wait for a test in an old file. The proof itself looks only at new files."""
    start = ctx.loop[PlanState].start
    if not (start and any(run and cannot_run(run) for run in start.steps.runs)):
        return
    for one in ctx.checkpoints.changes(start.checkpoint.commit, commit):
        if TESTS.match_file(one.path) and language_of(one.path) and not one.is_new:
            old, new = (
                Version(one.path, ctx.checkpoints.content(entry), is_a_test=True)
                for entry in (one.before, one.after)
            )
            if adds_tests_and_no_assertion(old, new):
                text = "A step waited for a new test, and those in this file assert nothing."
                yield Concern(path=printable(one.path), line=1, text=text)
