"""What sets a check apart from other commands: no hidden failure, and its tests' results."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from treadle_core.files import is_inside
from treadle_core.loop.evidence import FAILURES_NAMED, CheckRun
from treadle_core.test_results.report import Report
from treadle_core.test_results.summaries import count_skipped, read_summary
from .generated_files import GeneratedFiles
from .layout import CheckoutDirs

PYTEST_TO_THE_END = "--maxfail=0 --continue-on-collection-errors"
_EARLY_EXITS = {
    "pytest": r" (-x|--exitfirst|--maxfail[= ]\d+)(?= |$)|((?<= -)|(?<= -[qsv]))x(?=[qsv]*( |$))",
    "unittest": r" (-f|--failfast)(?= |$)",
    "jest|mocha|vitest|npm|pnpm|yarn": r" --bail([= ]\d+)?(?= |$)",
    "go": r" -failfast(?= |$)",
}
# File systems round a file's time down.
_CLOCK_STEP_S = 0.02

# With "whole", runners go on after a failure. "failures" is the same, but a runner that can may
# keep to the tests that failed in this checkout's last run. "every_step" also goes on
# after a command that fails.
Extent = Literal["as_given", "whole", "failures", "every_step"]


class TestRun(NamedTuple):
    run: CheckRun
    # None if no test was seen.
    report: Report | None


def without_early_exits(command: str) -> str:
    """A run that passes is the same either way, and one that fails then names all its tests."""
    for runner, option in _EARLY_EXITS.items():
        part = re.compile(rf"\b({runner})\b[^;&|\n]*")
        command = part.sub(partial(_without, re.compile(option)), command)
    return command


def _without(option: re.Pattern[str], command: re.Match[str]) -> str:
    return option.sub("", command[0])


def with_results(run: CheckRun, report: Report | None) -> CheckRun:
    """The counts come from the runner's summary where it has named no test."""
    if summary := run.exit_code is not None and read_summary(run.output):
        run = run.but(ran=summary.ran, skipped=count_skipped(run.output))
        run = run.but(failing=summary.failing) if summary.ran else run.but(ran_no_tests=True)
    if report is None:
        return run
    run = run.but(
        failed=tuple(sorted(report.failed)[:FAILURES_NAMED]), is_cut_short=not report.is_whole
    )
    if not report.ran:
        has_only_skipped = not summary and report.having("skipped") and not report.failed
        return run.but(ran_no_tests=True) if has_only_skipped else run
    counts = {"ran": len(report.ran), "skipped": len(report.having("skipped"))}
    return run.but(**counts, failing=len(report.failed), ran_no_tests=False)


def xml_files_since(began: float, dirs: CheckoutDirs, changed: Iterable[str]) -> Iterator[Path]:
    """In the checkout, in the folders that set-up has made there, and in the temporary folder."""
    made = (name for name in GeneratedFiles(dirs).for_good if name.endswith("/"))
    folders = [dirs.tmp, *(dirs.work / name for name in made if is_inside(dirs.work, name))]
    walked = ((top, name) for one in folders for top, _, names in os.walk(one) for name in names)
    inside = (Path(top, name) for top, name in walked if name.endswith(".xml"))
    listed = (dirs.work / p for p in changed if p.endswith(".xml") and is_inside(dirs.work, p))
    for file in sorted({*listed, *inside}):
        with suppress(OSError):
            if file.lstat().st_mtime >= began - _CLOCK_STEP_S:
                yield file
