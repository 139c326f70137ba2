"""The result of each test in one run of a check."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from treadle_core.text import head

# A file, module or package is `unloadable` if it failed as a whole, before or between its tests.
CaseResult = Literal["passed", "failed", "skipped", "unloadable"]
_NAME_CHARACTERS = 300


class Case(NamedTuple):
    name: str
    result: CaseResult


class RunnerReport(NamedTuple):
    cases: list[Case]
    is_whole: bool = True


class Report:
    def __init__(self, parts: Iterable[RunnerReport], root: str = "") -> None:
        """Names lose `root`, so that they are the same in every checkout."""
        self.is_whole = True
        self.results: dict[str, CaseResult] = {}
        seen = Counter[str]()
        for part in parts:
            self.is_whole &= part.is_whole
            for given, result in part.cases:
                readable = given.replace(root, "").encode(errors="replace")
                name = re.sub(r"[^\S ]+", " ", readable.decode().replace("\0", ""))
                name = head(name.strip(), _NAME_CHARACTERS)
                seen[name] += 1
                self.results[name if seen[name] == 1 else f"{name} #{seen[name]}"] = result

    def having(self, *results: CaseResult) -> set[str]:
        return {name for name, result in self.results.items() if result in results}

    @cached_property
    def passed(self) -> set[str]:
        return self.having("passed")

    @cached_property
    def failed(self) -> set[str]:
        return self.having("failed", "unloadable")

    @cached_property
    def ran(self) -> set[str]:
        return self.having("passed", "failed")


def merged(reports: Sequence[Report]) -> Report | None:
    """Of several checks, which may have tests in common."""
    results = {name: result for report in reports for name, result in report.results.items()}
    cases, is_whole = [Case(*pair) for pair in results.items()], all(r.is_whole for r in reports)
    return Report([RunnerReport(cases, is_whole)]) if reports else None
