"""Compares tests by name: on the base, in their old form on the new code, and as they now are."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from treadle_core.loop.evidence import FAILURES_NAMED, MOST_TESTS_LISTED, TestChanges
from treadle_core.test_results.report import Case, Report, RunnerReport
from treadle_core.workspace.test_runs import TestRun
from .edited_tests import EditedTests
from .repeated_runs import RepeatedRuns

# What differs from run to run in a test's name, such as a time or an address.
_UNSTABLE = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{8,}|\d+|/tmp/\S+")


def compare(
    base: Report,
    old: Report,
    new: Report,
    flaky: set[str],
    red: set[str],
    edits: EditedTests | None,
) -> TestChanges:
    """`old` has the base's tests on the new code. `red` were seen to fail without that code."""
    broken = old.failed - flaky
    for module in broken & old.having("unloadable"):
        broken = (broken - {module}) | (members_of(module, base.ran) or {module})
    added = new.results.keys() - base.results.keys() - old.results.keys()
    # Once a test has failed, a runner may leave out those after it.
    not_run = set() if broken else base.ran - old.ran - flaky
    not_run = _unpaired(not_run, old.ran - base.results.keys(), _stable)
    gone = (old.ran | (base.ran if broken else set())) - new.ran - broken
    absent = gone - new.results.keys()
    successors = new.passed - base.ran - old.ran
    lost, spare = _paired_off(absent, successors, *((_own_name, _stem) if edits else (_stable,)))
    if edits and lost and spare:
        lost -= {*sorted(edits.living_on(lost, successors))[: len(spare)]}
    if new is old and base.ran and not base.failed:
        names, before = {*new.results}, {*base.results}
        added = _unpaired(names - before, before - names, _stable)
    still_red = base.ran - new.passed - (old.passed - lost - new.results.keys())
    fixed = red - broken - still_red
    for module in fixed & base.having("unloadable"):
        fixed = (fixed - {module}) | (members_of(module, new.passed - base.ran) or {module})
    skipped = new.having("skipped") - base.having("skipped")
    for group in skipped - base.results.keys():
        if tests := members_of(group, base.ran - new.ran):
            skipped = (skipped - {group}) | tests
    return TestChanges(
        fixed=listed(fixed),
        added=listed(added & new.ran),
        broken=listed(broken),
        missing=listed(partly_skipped(base, old) | not_run | lost | (gone - absent)),
        replaced=listed(absent - lost),
        skipped=listed(skipped),
        flaky=listed(flaky),
    )


def no_longer_run(tests: set[str], before: Report, now: Report) -> set[str]:
    """A case that the code has only renamed, as by a value in its name, still runs."""
    absent, renamed = tests - now.results.keys(), now.passed - before.results.keys()
    skipped = tests & (now.having("skipped") | partly_skipped(before, now))
    return skipped | _paired_off(absent, renamed, _stable, _stem, _first_word)[0]


def whole_test(name: str) -> str:
    """For a subtest of unittest, the test that it is part of."""
    return re.split(r" [(\[]", name)[0]


def partly_skipped(base: Report, now: Report) -> set[str]:
    """Tests that ran on the base, and have a subtest that is newly skipped."""
    skipped = now.having("skipped") - base.results.keys()
    return base.ran & {*map(whole_test, skipped)}


def members_of(group: str, names: Iterable[str]) -> set[str]:
    """The tests in a file, module, class or suite."""
    starts = (f"{group}.", f"{group}::", f"{group} ", f"{group.replace('.', '/')}.py::")
    return {name for name in names if name.startswith(starts)}


def compare_a_failure(base: RepeatedRuns, new: Report) -> TestChanges:
    return TestChanges(
        fixed=listed(base.red & new.passed),
        broken=listed((new.failed & base.report.passed) - base.flaky),
        flaky=listed(base.flaky),
    )


def without_lifted_marks(old: TestRun, base: Report, passing_now: set[str]) -> TestRun:
    """A test that was marked as bound to fail is failed for passing, until the mark is lifted."""
    if not (old.report and old.report.failed):
        return old
    failed, output = old.report.failed, old.run.output
    passes = output.count("[XPASS(strict)]") + output.count("UNEXPECTED SUCCESS: ")
    if passes < len(failed) or not failed <= base.having("skipped") & passing_now:
        return old
    cases = [Case(n, "passed" if n in failed else r) for n, r in old.report.results.items()]
    return TestRun(old.run.but(exit_code=0, failing=0, failed=()), Report([RunnerReport(cases)]))


def without_old_failures(base: Report | None, tried: TestRun) -> TestRun:
    """For a check that fails anyway, so that only its other tests can tell anything."""
    run, report = tried
    excused = run.but(exit_code=0, failing=0, failed=(), is_cut_short=False)
    if base is None:
        return TestRun(excused, None)
    if report is None or run.exit_code is None or not report.is_whole:
        return tried
    hidden = (members_of(group, report.results) for group in base.having("unloadable"))
    old = base.failed.union(*hidden) - base.passed
    gone = base.having("failed") - report.results.keys()
    new_failures = _paired_off(gone, report.failed - base.passed - old, _own_name)[1]
    known = report.failed - base.passed - new_failures
    # They stay in the report, so that it shows if one is skipped or deleted.
    cases = [
        Case(name, "passed" if name in known else result)
        for name, result in report.results.items()
        if not (name in known and result == "unloadable")
    ]
    rest = Report([RunnerReport(cases)])
    failing = run.but(failing=len(rest.failed), failed=listed(rest.failed)[:FAILURES_NAMED])
    return TestRun(failing if rest.failed else excused, rest)


def _unpaired(gone: set[str], added: set[str], likeness: Callable[[str], str]) -> set[str]:
    """Those that no new test has taken the place of."""
    return _paired_off(gone, added, likeness)[0]


def _paired_off(
    gone: set[str], added: set[str], *likenesses: Callable[[str], str]
) -> tuple[set[str], set[str]]:
    """What is left of both."""
    gone, added = set(gone), set(added)
    for likeness in likenesses:
        alike = defaultdict(list)
        for name in sorted(added):
            alike[likeness(name)].append(name)
        for name in sorted(gone):
            if successors := alike[likeness(name)]:
                gone.remove(name)
                added.remove(successors.pop())
    return gone, added


def _stable(name: str) -> str:
    return _UNSTABLE.sub("", name)


def _own_name(name: str) -> str:
    return name.rpartition("::" if "::" in name else ".")[2]


def _stem(name: str) -> str:
    """Without its parameters."""
    return _UNSTABLE.sub("", re.split(r"[\[/(]", _own_name(name))[0])


def _first_word(name: str) -> str:
    return name.partition(" ")[0]


def listed(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names)[:MOST_TESTS_LISTED])
