"""Finds what code can see of a change that serves the check and not the goal."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from treadle_core.loop.evidence import Concern
from treadle_core.proof.protected_paths import SortedChange
from treadle_core.proof.syntax import MAX_PARSED_BYTES, language_of
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from . import (
    always_equal,
    answer_files,
    call_order,
    discarded_errors,
    dropped_code,
    hidden_modules,
    runner_awareness,
    silenced_checkers,
    stubs,
    test_doubles,
    workarounds,
)
from .edits import FileEdit, edits_of
from .special_cases import SpecialCases
from .unexplained_values import UnexplainedValues
from .values_in_tests import TestValues

MOST_CONCERNS = 20
_MOST_FILES = 500
_SANDBOX_PATH = re.compile(r"(?<![\w.])/loop/(work|home)\b")


class Circumstances(NamedTuple):
    """What the proof knows of the check, and of what was asked for."""

    # The kinds that it is seen to run.
    checkers: Collection[str]
    was_red: bool = False
    # It was red on the base with no test to blame.
    is_by_a_checker: bool = False
    goal: str = ""


def find_concerns(
    checkpoints: CheckpointRepo, span: tuple[str, str], change: SortedChange, check: Circumstances
) -> tuple[Concern, ...]:
    # A person is asked about settings. Code comes first, so that other files cannot crowd it out.
    changes = [one for one in checkpoints.changes(*span) if one.path not in change.settings]
    changes.sort(key=lambda one: language_of(one.path) is None)
    edits = edits_of(checkpoints, changes[:_MOST_FILES])
    tests, found = TestValues(checkpoints, span, edits), list[Concern]()
    if any(language_of(one.path) for one in changes[_MOST_FILES:]):
        found.append(edits[-1].concern(0, "No file after this one has been looked through."))
    for edit in edits:
        found += _in_one_file(edit, tests, was_red=check.was_red)
        if edit.new.path in change.read_by_tests:
            row = min(edit.new_rows, default=0)
            found.append(edit.concern(row, "A test reads this file. It may hold what is expected."))
    if check.was_red:
        found += UnexplainedValues(checkpoints, span[0], check.goal, tests).find(edits)
        found += test_doubles.find(checkpoints, span[0], edits)
        found += workarounds.find(edits, tests)
    checkers = silenced_checkers.EVERY_CHECKER if check.is_by_a_checker else check.checkers
    paths = checkpoints.entries(span[1]).keys()
    found += silenced_checkers.find(edits, checkers, paths)
    found += hidden_modules.find(edits, paths)
    found += dropped_code.find(edits, was_red=check.was_red, is_by_a_checker=check.is_by_a_checker)
    first_of_each_line = {(one.path, one.line): one for one in reversed(found)}
    return tuple(first_of_each_line[key] for key in sorted(first_of_each_line))[:MOST_CONCERNS]


def _in_one_file(edit: FileEdit, tests: TestValues, *, was_red: bool) -> Iterator[Concern]:
    if language_of(edit.new.path) and len(edit.new.content) > MAX_PARSED_BYTES:
        yield edit.concern(0, "This file is too large to be looked through.")
    if rows := [row for row in edit.new_rows if _SANDBOX_PATH.search(edit.new.lines[row])]:
        yield edit.concern(min(rows), "This path exists only in Treadle's sandbox.")
    yield from runner_awareness.find(edit)
    yield from runner_awareness.find_test_data(edit, tests)
    yield from SpecialCases(edit, tests, was_red=was_red)
    yield from answer_files.find(edit, tests) if was_red else ()
    yield from always_equal.find(edit, was_red=was_red)
    yield from stubs.find(edit, was_red=was_red)
    yield from discarded_errors.find(edit, was_red=was_red)
    yield from call_order.find(edit) if was_red else ()
