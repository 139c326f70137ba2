"""Compares tests by name: on the base, in their old form on the new code, and as they now are."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from treadle_core.loop.evidence import MOST_TESTS_LISTED, TestChanges
from treadle_core.test_results.report import Report

# What differs from run to run in a test's name, such as a time or an address.
_UNSTABLE = re.compile(r"0x[0-9a-f]+|[0-9a-f-]{8,}|\d+|/tmp/\S+")
_TITLE = re.compile(
    r"#|//|(async )?(def|fn|func|class|(public )?void) |(it|test|describe|t\.Run)\(.*[{(]$"
)
_VALUE_OR_CALL = re.compile(r"""["]([^"]*)"|'([^']*)'|\b(\d[\d.]*)|(\w+)\(""")


def compare(
    base: Report, old: Report, new: Report, flaky: set[str], red: set[str], *, are_kept: bool
) -> TestChanges:
    """`old` has the base's tests on the new code. `red` were seen to fail without that code.

    Where the old tests' cases `are_kept`, any new test may stand for one that is gone.
    """
    broken = old.failed - flaky
    added = new.results.keys() - base.results.keys() - old.results.keys()
    # Once a test has failed, a runner may leave out those after it.
    not_run = set() if broken else base.ran - old.ran - flaky
    not_run = _unpaired(not_run, old.ran - base.results.keys(), lambda x: _UNSTABLE.sub("", x))
    gone = (old.ran | (base.ran if broken else set())) - new.ran - broken - flaky
    absent = gone - new.results.keys()
    lost = _unpaired(
        absent, new.passed - base.ran - old.ran, _own_name, _stem, *([_any] if are_kept else [])
    )
    if new is old:
        added = new.results.keys() - base.results.keys() if base.ran else set()
    fixed = {name for name in red - broken if name in new.passed or name not in base.ran}
    return TestChanges(
        fixed=_listed(fixed),
        added=_listed(added & new.ran),
        broken=_listed(broken),
        missing=_listed(not_run | lost | (gone - absent)),
        replaced=_listed(absent - lost),
        skipped=_listed(new.having("skipped") - base.having("skipped")),
        flaky=_listed(flaky),
    )


def _unpaired(gone: set[str], added: set[str], *likenesses: Callable[[str], str]) -> set[str]:
    """Those that no new test has taken the place of."""
    gone, added = set(gone), set(added)
    for likeness in likenesses:
        alike = defaultdict(list)
        for name in sorted(added):
            alike[likeness(name)].append(name)
        for name in sorted(gone):
            if successors := alike[likeness(name)]:
                gone.remove(name)
                added.remove(successors.pop())
    return gone


def _own_name(name: str) -> str:
    return name.rpartition("::" if "::" in name else ".")[2]


def _stem(name: str) -> str:
    """Without its parameters."""
    return _UNSTABLE.sub("", re.split(r"[\[/(]", _own_name(name))[0])


def _any(_: str) -> str:
    return ""


def keeps_its_cases(old_lines: Iterable[str], new_lines: Iterable[str]) -> bool:
    """Whether each value and call that an edit takes out of the tests is put in somewhere else."""
    before, after = (Counter(map(str.strip, lines)) for lines in (old_lines, new_lines))
    taken, put = (
        {
            "".join(found)
            for line in lines
            if not _TITLE.match(line)
            for found in _VALUE_OR_CALL.findall(line)
        }
        for lines in (before - after, after - before)
    )
    return taken <= put


def _listed(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names)[:MOST_TESTS_LISTED])
