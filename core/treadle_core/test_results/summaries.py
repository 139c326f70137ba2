"""Reads how many tests ran and failed from the end of a test runner's output."""

import re
from collections.abc import Callable
from typing import NamedTuple

_NOTHING_RAN = re.compile(
    r"^(?:No tests found|No test files found|Error: No test files found| +Tests +no tests"
    r"|ImportError while loading conftest|\S+: No module named '?pytest)",
    re.MULTILINE,
)
_GO_PACKAGE = re.compile(r"(?m)^(?:ok|FAIL|\?) *\t\S+.*?(\[no test(?:s to run| files)])?$")
_PYTEST_COUNT = (
    r"\d+ (?:subtests? )?(?:x?passed|x?failed|skipped|deselected|warnings?|errors?|rerun)"
)
_PYTEST = rf"^=* ?(?:no tests ran|{_PYTEST_COUNT}(?:, \d+ [a-z ]+)*) in [\d.]+ ?s.*"
# unittest counts a module that it could not import as a test that ran.
_NOT_IMPORTED = re.compile(r"^ERROR: .*\(unittest\.loader\._FailedTest\b", re.MULTILINE)


class RunnerCounts(NamedTuple):
    ran: int
    failing: int


def read_summary(output: str) -> RunnerCounts | None:
    """None where no known runner speaks. A check that runs several gives their sum."""
    found = [
        read(summary[0])
        for pattern, read in _RUNNERS
        for summary in re.finditer(pattern, output, re.MULTILINE)
    ]
    if not found:
        packages = _GO_PACKAGE.findall(output)
        has_none = _NOTHING_RAN.search(output) or (packages and all(packages))
        return RunnerCounts(0, 0) if has_none else None
    ran = sum(one.ran for one in found) - len(_NOT_IMPORTED.findall(output))
    return RunnerCounts(max(ran, 0), sum(one.failing for one in found))


def count_skipped(output: str) -> int:
    summaries = (
        s[0] for pattern, _ in _RUNNERS for s in re.finditer(pattern, output, re.MULTILINE)
    )
    words = "skipped|pending|todo|ignored|xfailed"
    return sum(_before(words, text) or _after(words, text) for text in summaries)


def _before(words: str, text: str) -> int:
    return sum(map(int, re.findall(rf"(\d{{1,9}}) (?:{words})\b", text)))


def _after(words: str, text: str) -> int:
    return sum(map(int, re.findall(rf"(?<!expected )\b(?:{words})[ =]+(\d{{1,9}})", text)))


def _counted(text: str) -> RunnerCounts:
    """An error in pytest is a test that could not start, so it fails without having run."""
    ran = _before("passed|failed|passing|failing|xpassed", text)
    return RunnerCounts(ran, _before("failed|failing|errors?", text))


def _unittest(text: str) -> RunnerCounts:
    expected = sum(map(int, re.findall(r"\bexpected failures=(\d{1,9})", text)))
    ran = _after("Ran", text) - _after("skipped", text) - expected
    return RunnerCounts(ran, _after("failures|errors|unexpected successes", text))


def _tap(text: str) -> RunnerCounts:
    return RunnerCounts(_after("pass|fail|cancelled", text), _after("fail|cancelled", text))


_RUNNERS: tuple[tuple[str, Callable[[str], RunnerCounts]], ...] = (
    (_PYTEST, _counted),
    (r"^Ran \d+ tests? in .*\n+.*", _unittest),
    (r"^[#ℹ] tests \d+(?:\n[#ℹ] \w+ +[\d.]+)*", _tap),  # node --test, tape
    (r"^ *Tests:? +\d+ (?:failed|passed|skipped|todo|total).*", _counted),  # jest, vitest
    (r"^ +\d+ passing.*(?:\n +\d+ (?:pending|failing))*", _counted),  # mocha
    (r"^test result: \w+\. \d+ passed.*", _counted),  # cargo
)
