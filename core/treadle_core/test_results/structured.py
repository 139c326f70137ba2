"""Reads the reports that runners write for programs: JUnit XML, Jest's JSON, and TAP."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

import junitparser
from tap.line import Diagnostic, Plan, Result
from tap.parser import Parser

from .report import Case, CaseResult, RunnerReport

_CUT_SHORT = RunnerReport([], is_whole=False)
_JEST_RESULTS: dict[str, CaseResult] = {"passed": "passed", "failed": "failed"}
_SUBTEST = "# Subtest"
# Put at the end of a result's line.
_IS_A_TEST = "\0"


def read_junit(content: bytes) -> Iterator[RunnerReport]:
    """Several documents may follow each other."""
    for document in filter(
        bytes.strip, re.split(rb"(?=<\?xml )", content.removeprefix(b"\xef\xbb\xbf"))
    ):
        try:
            suites = junitparser.JUnitXml.fromstring(document)
            yield RunnerReport([_junit_case(case, suite) for suite in suites for case in suite])
        except (SyntaxError, ValueError, LookupError, RecursionError, junitparser.JUnitXmlError):
            yield _CUT_SHORT


def _junit_case(case: junitparser.TestCase, suite: junitparser.TestSuite) -> Case:
    name, group, file = case.name or "", case.classname or "", case._elem.get("file", "")
    module = file.rpartition(".")[0].replace("/", ".")
    # Treadle's hook has pytest name its suite after the folder that it runs in.
    folder = suite.name if (suite.name or "").endswith("/") else ""
    if any(result.message == "collection failure" for result in case.result):
        return Case(f"{folder}{file or name}", "unloadable")
    # pytest's own name for it.
    if file.endswith(".py") and f"{group}.".startswith(f"{module}."):
        group = file + group.removeprefix(module).replace(".", "::")
    is_failed = case.is_failure or case.is_error
    result: CaseResult = "failed" if is_failed else "skipped" if case.is_skipped else "passed"
    return Case(f"{folder}{group}::{name}" if group else name, result)


def read_jest(content: bytes) -> Iterator[RunnerReport]:
    """Vitest writes the same, and so do Treadle's hooks for mocha and unittest."""
    try:
        yield RunnerReport([*_jest_cases(content)])
    except (ValueError, LookupError, TypeError, RecursionError):
        yield _CUT_SHORT


def _jest_cases(content: bytes) -> Iterator[Case]:
    for file in json.loads(content)["testResults"]:
        tests = [(str(one["fullName"]).strip(), one["status"]) for one in file["assertionResults"]]
        for name, status in tests:
            full_name = f"{file['name']}::{name}" if file["name"] else name
            yield Case(full_name, _JEST_RESULTS.get(status, "skipped"))
        if file["status"] == "failed" and all(status != "failed" for _, status in tests):
            yield Case(str(file["name"]), "unloadable")


@dataclass
class _TapLevel:
    indent: int
    title: str = ""
    has_subtests: bool = False
    has_a_failure: bool = False


def read_tap(text: str, root: str) -> Iterator[RunnerReport]:
    """One report for each plan. Output that has lost its start is passed over."""
    for stream in re.split(r"(?m)^(?=TAP version \d+$)", text):
        if re.search(r"(?m)^(TAP version \d+$|(not )?ok 1\b)", stream) and (
            stream.startswith("TAP") or re.search(r"(?m)^1\.\.\d", stream)
        ):
            yield _tap_stream(stream, root)


def _tap_stream(text: str, root: str) -> RunnerReport:
    parser, cases, levels = Parser(), list[Case](), [_TapLevel(0)]
    planned, counted = None, 0
    # tape's assertions have names such as "should be equal", under a comment that names the test.
    group, has_groups = "", text.startswith("TAP") and _SUBTEST not in text
    for raw in re.sub(r"(?ms)\n( +)---$.*?^\1\.\.\.$", _marking_tests, text).split("\n"):
        indent = len(raw) - len(raw.lstrip())
        line = parser.parse_line(raw.removesuffix(_IS_A_TEST).strip().replace("\\#", "＃"))
        if not isinstance(line, Result | Plan | Diagnostic):
            continue
        if isinstance(line, Diagnostic) and not line.text.startswith(_SUBTEST):
            group = line.text[1:].strip() if has_groups else ""
            continue
        while levels[-1].indent > indent:
            levels.pop()
        if levels[-1].indent < indent:
            levels[-1].has_subtests = True
            levels.append(_TapLevel(indent))
        if isinstance(line, Diagnostic):
            levels[-1] = _TapLevel(indent, line.text.partition(":")[2].strip())
        elif isinstance(line, Plan):
            planned = planned if indent else (planned or 0) + line.expected_tests
        else:
            counted += not indent
            title = line.description.removeprefix("-").strip() or str(line.number)
            name = "::".join(filter(None, [group, *(one.title for one in levels[:-1]), title]))
            is_a_suite = levels[-1].has_subtests and not raw.endswith(_IS_A_TEST)
            sums_up = is_a_suite or _is_a_file(title, root)
            if result := _tap_result(line, levels[-1], sums_up=sums_up):
                cases.append(Case(name.replace("＃", "#"), result))
            for outer in levels:
                outer.has_a_failure |= result in ("failed", "unloadable")
            levels[-1] = _TapLevel(indent)
    return RunnerReport(cases, is_whole=planned == counted)


def _marking_tests(details: re.Match[str]) -> str:
    """Node's runner says which results are of suites. Any other may have assertions of its own."""
    is_a_test = "duration_ms:" in details[0] and "type: 'suite'" not in details[0]
    return _IS_A_TEST * is_a_test


def _is_a_file(title: str, root: str) -> bool:
    return title.startswith(root) and "::" not in title


def _tap_result(line: Result, level: _TapLevel, *, sums_up: bool) -> CaseResult | None:
    """None for a suite or a file that only sums up its tests."""
    if line.skip or line.todo:
        return "skipped"
    if sums_up:
        return None if line.ok or level.has_a_failure else "unloadable"
    return "passed" if line.ok else "failed"
