"""Runs a check more than once, to tell what is red from what is flaky."""

from collections.abc import Callable

from treadle_core.loop.evidence import CheckRun
from treadle_core.test_results.report import Report
from treadle_core.workspace.test_runs import TestRun

# When this few tests fail, they are suspected of being flaky and get this many more runs.
MOST_SUSPECTS = 3
MORE_RUNS = 2


class RepeatedRuns:
    """Of one commit. Only what fails in all of them is red."""

    def __init__(self, run_once: Callable[[], TestRun]) -> None:
        self._run_once = run_once
        self.first = run_once()
        self.report = self.first.report or Report([])
        self._failures = [self.report.failed]
        self._passes = [self.first.run.passed]

    def count_in(self, earlier: CheckRun) -> None:
        """A run of which only the failures are known."""
        if self._is_comparable(earlier):
            self._failures.append({*earlier.failed})
            self._passes.append(earlier.passed)

    def began_like(self, earlier: CheckRun) -> bool:
        return (earlier.passed, {*earlier.failed}) == (self._passes[0], {*self.first.run.failed})

    def _is_comparable(self, earlier: CheckRun) -> bool:
        """Not if it may have stopped at a failure, or has more of them than it names."""
        names_all = len(earlier.failed) >= (earlier.failing or 0) or not self.first.report
        has_stopped = (earlier.ran or 0) < len(self.report.ran) and not earlier.passed
        return names_all and not has_stopped

    def confirm(self, times: int = 2) -> None:
        """Until it has failed that often, or has shown that it need not."""
        while self.is_red and len(self._passes) < times and self.first.run.exit_code is not None:
            self.again()

    def flip(self, tests: set[str], more_runs: int) -> bool:
        """Whether these all turn out to be flaky."""
        for _ in range(more_runs):
            if not tests <= self.flaky and tests <= self.report.ran - self.red:
                self.again()
        return tests <= self.flaky

    def again(self) -> None:
        run, report = self._run_once()
        self._failures.append(report.failed if report else set())
        self._passes.append(run.passed)

    @property
    def red(self) -> set[str]:
        return set.intersection(*self._failures)

    @property
    def flaky(self) -> set[str]:
        return (set.union(*self._failures) - self.red) & self.report.results.keys()

    @property
    def is_red(self) -> bool:
        """A check can be red with no test to blame, as when a linter or the compiler objects."""
        return not any(self._passes) and bool(self.red or not all(self._failures))

    @property
    def has_failed(self) -> bool:
        return not all(self._passes)
