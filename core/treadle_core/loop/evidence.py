"""What Treadle saw for itself: runs of the check, commits, proofs."""

import statistics
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from treadle_core.frozen import Frozen
from treadle_core.units import count


class CheckRun(Frozen):
    command: str
    # None when it ran out of time.
    exit_code: int | None
    output: str
    # These are known only where a test runner's summary could be read.
    ran: int | None = None
    skipped: int = 0
    failing: int | None = None
    ran_no_tests: bool = False
    # Tests that ran at the start and are now left out, which makes an exit status of 0 no pass.
    dodged: int = 0
    # For a metric's command.
    lacks_a_number: bool = False
    lacks_a_service: bool = False

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.dodged and not self.lacks_a_number

    def held_against(self, start: "CheckRun | None") -> "CheckRun":
        if start is None or not start.ran or self.ran is None or not self.passed:
            return self
        newly_skipped = self.skipped - start.skipped if self.ran else start.ran
        return self.but(dodged=max(0, min(start.ran - self.ran, newly_skipped)))

    @property
    def result(self) -> str:
        if self.exit_code is None:
            return "ran out of time"
        if self.lacks_a_service:
            return "could not run, because a service did not start"
        if self.lacks_a_number:
            return "did not print a plain number as its last line"
        if self.dodged:
            return f"left out {count(self.dodged, 'test')} that ran at the start"
        return "passed" if self.passed else f"exited with {self.exit_code}"


def trend_of(runs: Sequence[CheckRun]) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Their counts of failing tests, where known, and each one's result in a few words."""
    results = (f"{run.failing} failing" if run.failing else run.result for run in runs)
    return tuple(run.failing for run in runs if run.failing is not None), tuple(results)


class Diffstat(Frozen):
    files: int = 0
    added: int = 0
    removed: int = 0

    def __str__(self) -> str:
        if not self.files:
            return "no changes"
        return f"{count(self.files, 'file')} changed, +{self.added:,} −{self.removed:,}"


class Checkpoint(Frozen):
    commit: str
    tree: str
    # These two compare with the base.
    stat: Diffstat = Diffstat()
    adds_tests: bool = False
    # Work that a commit cannot hold. While there is any, the loop cannot be done.
    left_out: tuple[str, ...] = ()


class IgnoredFiles(Frozen):
    """What an agent made and git ignores. No commit has these files, so copies are kept."""

    loop: str
    place: str
    names: tuple[str, ...]


class Reading(Frozen):
    """The median and the range of a metric's first runs."""

    value: Decimal
    noise: Decimal


class Baseline(Frozen):
    start: Checkpoint
    check: CheckRun | None
    second_check_passed: bool = False
    reading: Reading | None = None
    # Another machine gets this commit from the project, and all later ones from the store.
    anchor: str = ""
    # Whether the project could be installed only by going around its lock file or manifest.
    is_lenient: bool = False

    @property
    def is_red(self) -> bool:
        return self.check is not None and not self.check.passed


class ProtectedChange(Frozen):
    paths: tuple[str, ...]
    diff: str
    only_adds_test_lines: bool
    passes_with_originals: bool
    # The commit that undoes the change and keeps the rest.
    undone: Checkpoint

    @property
    def needs_approval(self) -> bool:
        return not (self.only_adds_test_lines and self.passes_with_originals)


class Proof(Frozen):
    commit: str
    # The first command that failed on the fresh checkout, or else the loop's check.
    run: CheckRun | None
    protected: ProtectedChange | None = None
    new_tests_fail_on_base: bool = False
    # Only the result is kept, so that nothing of the hidden check can reach an agent.
    hidden_check_passed: bool | None = None
    # The guards that the change breaks, each in a sentence.
    breaches: tuple[str, ...] = ()
    touches_dependencies: bool = False
    touches_sensitive: bool = False
    # What each run of the metric gave.
    values: tuple[Decimal, ...] = ()

    @property
    def value(self) -> Decimal | None:
        return statistics.median_low(self.values) if self.values else None

    @property
    def passed(self) -> bool:
        has_run = self.run is None or self.run.passed
        return has_run and self.hidden_check_passed is not False and not self.breaches


class Delivery(Frozen):
    """Where the work at one commit can be picked up."""

    commit: str
    form: Literal["branch", "bundle", "files"]
    branch: str
    # The bundle or the folder of files on this machine, and what of it is fit to be posted.
    place: str | None = None
    files: tuple[str, ...] = ()
    remark: str | None = None
