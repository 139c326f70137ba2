"""Reads the lines that go test, cargo test and ctest print for each test."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from .report import Case, CaseResult, RunnerReport

_GO = re.compile(
    r"(?m)--- (?P<result>PASS|FAIL|SKIP): (?P<test>\S+) \([\d.]+s\)$|^=== RUN +(?P<begun>\S+)$"
    r"|^(?P<ending>ok|FAIL) *\t(?P<package>\S+)"
)
_GO_RESULTS: dict[str, CaseResult] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_CARGO_TARGET = re.compile(
    r"(?m)^ +(?:Running (?:unittests )?(\S+) \(.*?([\w-]+?)(?:-[0-9a-f]{16})?\)|Doc-tests (\S+))$"
)
_CARGO_TEST = re.compile(r"(?m)^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (\w*)")
# A program that a test starts may leave its last line open.
_CARGO_TEST_IN_MID_LINE = re.compile(r"(?m)^.+?test (\S+)(?: - should panic)? \.\.\. (\w*)")
_DOCTEST_LINE = re.compile(r" ?\(line (\d+)\)")
_CTEST = re.compile(
    r"(?m)^ *(\d+)/(\d+) Test +#\d+: (\S(?:.*[^. \n])?)\.* ?\.{2,} *"
    r"(?:\*\*\*)?(Passed|Skipped|Not Run \(D|\w)"
)
_CTEST_RESULTS: dict[str, CaseResult] = {
    "Passed": "passed",
    "Skipped": "skipped",
    "Not Run (D": "skipped",
}


def read_go(text: str) -> Iterator[RunnerReport]:
    results: list[tuple[str, CaseResult]] = []
    begun: set[str] = set()
    for line in _GO.finditer(_without_json(text)):
        if line["begun"]:
            begun.add(line["begun"])
        elif line["test"]:
            results.append((line["test"], _GO_RESULTS[line["result"]]))
        else:
            # A test that hangs or ends the process has no result of its own.
            results += [(test, "failed") for test in sorted(begun - dict(results).keys())]
            cases = [Case(f"{line['package']}::{test}", result) for test, result in results]
            if line["ending"] == "FAIL" and all(case.result != "failed" for case in cases):
                cases.append(Case(line["package"], "unloadable"))
            yield RunnerReport(cases)
            results, begun = [], set()
    yield RunnerReport([], is_whole=not begun)


def _without_json(text: str) -> str:
    """What `go test -json` would have printed with -v."""
    printed = defaultdict[str, list[str]](list)
    for line in text.splitlines(keepends=True):
        package = ""
        with suppress(ValueError, LookupError, TypeError):
            if line.startswith('{"Time"'):
                event = json.loads(line)
                package, line = str(event["Package"]), str(event.get("Output", ""))
        printed[package].append(line)
    return "".join(line for lines in printed.values() for line in lines)


def read_cargo(text: str) -> Iterator[RunnerReport]:
    pieces = _CARGO_TARGET.split(text)[1:]
    for path, crate, documented, printed in zip(*[iter(pieces)] * 4, strict=True):
        target = documented or (crate if path.endswith("lib.rs") else path)
        listed = re.findall(r"(?m)^failures:\n((?:    .+\n)+)\ntest result", printed)
        failed = {line.strip() for lines in listed for line in lines.splitlines()}
        # A doctest is named by its line, which any edit above it changes.
        tests = sorted(_CARGO_TEST.findall(printed), key=lambda test: _line_of(test[0]))
        counts = [*map(int, re.findall(r"(?m)^running (\d+) tests?$", printed))]
        if len(tests) < sum(counts):
            tests += [one for one in _CARGO_TEST_IN_MID_LINE.findall(printed) if one not in tests]
        cases = [
            Case(f"{target}::{_DOCTEST_LINE.sub('', name)}", _cargo_result(word, name in failed))
            for name, word in tests
        ]
        yield RunnerReport(cases, is_whole=len(counts) == printed.count("\ntest result: "))


def _line_of(name: str) -> int:
    return int(found[1]) if (found := _DOCTEST_LINE.search(name)) else 0


def _cargo_result(word: str, is_listed_as_failed: bool) -> CaseResult:
    """With --nocapture, a test's own output stands where the word would."""
    if is_listed_as_failed or word == "FAILED":
        return "failed"
    return "skipped" if word == "ignored" else "passed"


def read_ctest(text: str) -> Iterator[RunnerReport]:
    """Output that has lost its start is passed over."""
    lines = _CTEST.findall(text)
    if lines and lines[0][0] == "1":
        cases = [Case(name, _CTEST_RESULTS.get(word, "failed")) for *_, name, word in lines]
        yield RunnerReport(cases, is_whole=lines[-1][0] == lines[-1][1])
