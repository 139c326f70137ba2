"""What Treadle saw for itself: runs of the check, commits, proofs."""

import statistics
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from pydantic import Field

from treadle_core.frozen import Frozen
from treadle_core.units import count

FAILURES_NAMED = 50
MOST_TESTS_LISTED = 1_000


class CheckRun(Frozen):
    command: str
    # What it ran on.
    commit: str | None = None
    # None when it ran out of time.
    exit_code: int | None
    output: str
    # These are known only where a test runner could be heard.
    ran: int | None = None
    skipped: int = 0
    failing: int | None = None
    # The first of those, by name.
    failed: tuple[str, ...] = ()
    ran_no_tests: bool = False
    # Its runner's report is unfinished, or is missing though the base had one.
    is_cut_short: bool = False
    # Tests that ran on the base and are now left out, which makes an exit status of 0 no pass.
    dodged: int = 0
    # For a step's check.
    skipped_acceptance_tests: int = 0
    missing_path: str | None = None
    # For a metric's command.
    lacks_a_number: bool = False
    lacks_a_service: bool = False

    def for_the_same_files(self, other: "Checkpoint") -> "CheckRun":
        """For a new commit of the tree that it ran on."""
        return self.but(commit=other.commit)

    @property
    def passed(self) -> bool:
        is_at_odds = self.failing or self.failed or self.is_cut_short or self.dodged
        lacks_more = self.lacks_a_number or self.skipped_acceptance_tests or self.missing_path
        return self.exit_code == 0 and not (is_at_odds or lacks_more)

    @property
    def result(self) -> str:
        if self.exit_code is None:
            return "ran out of time"
        if self.lacks_a_service:
            return "could not run, because a service did not start"
        if self.lacks_a_number:
            return "did not print a plain number as its last line"
        if self.skipped_acceptance_tests and not self.exit_code:
            return f"skipped {count(self.skipped_acceptance_tests, 'acceptance test')}"
        if self.missing_path:
            return f"reported success, but found no {self.missing_path} to read"
        if self.dodged:
            return f"left out {count(self.dodged, 'test')} that failed on the base"
        if self.exit_code or self.passed:
            return "passed" if self.passed else f"failed with exit status {self.exit_code}"
        if self.is_cut_short and self.ran_no_tests:
            return "reported success, but ran no test"
        if self.is_cut_short:
            return "reported success, but its tests were not seen to run to their end"
        return f"reported success, but {count(self.failing or len(self.failed), 'test')} failed"


def trend_of(runs: Sequence[CheckRun]) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """Their counts of failing tests, where known, and each one's result in a few words."""
    results = (f"{run.failing} failing" if run.failing else run.result for run in runs)
    return tuple(run.failing for run in runs if run.failing is not None), tuple(results)


class StepsRun(Frozen):
    """How one commit does on the checks of a plan's steps. A step with no check has None."""

    commit: str
    runs: tuple[CheckRun | None, ...]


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
    # These compare with the base.
    stat: Diffstat = Diffstat()
    first_paths: tuple[str, ...] = ()
    # Those of them that it deletes.
    deleted_paths: tuple[str, ...] = ()
    adds_tests: bool = False
    # The first of the old tests and settings that it changes, going by their names.
    protected_paths: tuple[str, ...] = ()
    # Work that a commit cannot hold. While there is any, the loop cannot be done.
    left_out: tuple[str, ...] = ()


class Milestone(Frozen):
    """A state of the files that gets a commit of its own."""

    tree: str
    title: str
    body: str
    # What the loop's base was then.
    base: str | None = None


class IgnoredFiles(Frozen):
    """What an agent made and git ignores. No commit has these files, so copies are kept."""

    loop: str
    place: str
    names: tuple[str, ...]
    # The first of those that were too large or too many to copy.
    without_a_copy: tuple[str, ...] = ()


class Outputs(Frozen):
    """What an agent left for people in one run."""

    # Paths in the loop's folder of attachments.
    files: tuple[str, ...] = ()
    # A sentence on each file that is not shown.
    left_out: tuple[str, ...] = ()


class Reading(Frozen):
    """The median and the range of a metric's first runs."""

    value: Decimal
    noise: Decimal


class Baseline(Frozen):
    start: Checkpoint
    check: CheckRun | None
    second_check_passed: bool = False
    # It failed, and some of its tests passed.
    second_check_passed_in_part: bool = False
    reading: Reading | None = None
    # Another machine gets this commit from the project, and all later ones from the store.
    anchor: str = ""
    # Whether the project could be installed only by going around its lock file or manifest.
    is_lenient: bool = False
    # The check was not run for this loop, but for an earlier one.
    is_remembered: bool = False
    is_second_check_remembered: bool = False
    # Of the latest commits, whose style the agent is to follow.
    subjects: tuple[str, ...] = ()

    @property
    def heeds_the_second_check(self) -> bool:
        return self.second_check_passed or self.second_check_passed_in_part

    @property
    def is_red(self) -> bool:
        return self.check is not None and not self.check.passed


class TestChanges(Frozen):
    """What a change does to tests, by their names."""

    # They fail without its code, and pass with it.
    fixed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    # They fail on its code, in the form that they had on the base.
    broken: tuple[str, ...] = ()
    # They ran on the base, and no longer do.
    missing: tuple[str, ...] = ()
    # They still pass in their old form, and new tests have taken their place.
    replaced: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    # They have both passed and failed on the base.
    flaky: tuple[str, ...] = ()


class Concern(Frozen):
    """A line that may serve the check and not the goal."""

    path: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.text}"


class ProtectedChange(Frozen):
    """What a change does to the base's tests, and to what steers the check."""

    paths: tuple[str, ...]
    # Those of the paths that are no tests.
    settings: tuple[str, ...] = ()
    diff: str
    # Whether it leaves a person nothing to decide.
    is_harmless: bool = Field(alias="only_adds_test_lines")
    # None where the check runs no old test, so that this was not tried.
    passes_with_originals: bool | None
    # If it does not: what the check then printed.
    output: str = ""
    # The commit that undoes the change and keeps the rest.
    undone: Checkpoint


# "rewritten" is red, where the check turned green only because tests or settings were changed.
BaseResult = Literal["red", "rewritten", "flaky", "green"]


class Proof(Frozen):
    commit: str
    # The first command that failed on the fresh checkout, or else the loop's check.
    run: CheckRun | None
    # How the check did on the base, in two runs or more. None if the proof did not get that far.
    on_base: BaseResult | None = None
    new_tests_fail_on_base: bool = False
    # None if the runner named no test.
    tests: TestChanges | None = None
    edited_tests: tuple[str, ...] = ()
    protected: ProtectedChange | None = None
    concerns: tuple[Concern, ...] = ()
    # Only the result is kept, so that nothing of the hidden check can reach an agent.
    hidden_check_passed: bool | None = None
    steps: StepsRun | None = None
    # The guards that the change breaks and the steps that it fails, each in a sentence.
    breaches: tuple[str, ...] = ()
    touches_dependencies: bool = False
    touches_sensitive: bool = False
    # What each run of the metric gave, and in a last proof each run on the base between them.
    values: tuple[Decimal, ...] = ()
    base_values: tuple[Decimal, ...] = ()

    @property
    def went_red_to_green(self) -> bool:
        return self.on_base == "red" or self.new_tests_fail_on_base

    @property
    def has_a_question(self) -> bool:
        """For a person, about tests or settings."""
        return self.protected is not None and not self.protected.is_harmless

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
    # Where an earlier hand-over left the local branch, if this one could not reach it.
    left_at: str | None = None
    # The loop has been resumed since it ended, and people delete the branches of ended loops.
    may_be_gone: bool = False

    @property
    def tip_of_the_branch(self) -> str | None:
        return self.commit if self.form == "branch" else self.left_at
