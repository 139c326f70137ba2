"""A table from tests' inputs to their answers, in a file that is no code."""

import csv
import json
import tomllib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

import yaml

from treadle_core.loop.evidence import Concern
from .edits import FileEdit
from .special_cases import COMMON
from .values_in_tests import TestValues

# A table that is copied from tests is short, and so aliases cannot make much of it.
_MOST_BYTES = 20_000
_DEEPEST = 3
_LOADERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".toml": tomllib.loads,
    ".csv": lambda text: [*csv.reader(text.splitlines())],
    ".tsv": lambda text: [*csv.reader(text.splitlines(), "excel-tab")],
    **dict.fromkeys([".yaml", ".yml"], lambda text: yaml.load(text, yaml.BaseLoader)),
}


def find(edit: FileEdit, tests: TestValues) -> Iterator[Concern]:
    """A real table has more than tests ask about."""
    load = _LOADERS.get(PurePosixPath(edit.new.path).suffix.lower())
    if load is None or edit.new.is_a_test or len(edit.new.content) > _MOST_BYTES:
        return
    try:
        rows = [*_rows(load(edit.new.text.removeprefix("\ufeff")), _DEEPEST)]
    except (ValueError, RecursionError, csv.Error, yaml.YAMLError):
        return
    copied = [row for row in rows if len({*row} - COMMON) >= 2 and tests.has_case(*row)]
    is_new = any(value not in edit.old.text for row in copied for value in row)
    if is_new and 2 * len(copied) >= len(rows):
        row = min(edit.new_rows, default=0)
        yield edit.concern(row, "This is a table of values that a test uses.")


def _rows(data: object, depth: int) -> Iterator[list[str]]:
    if not (depth and isinstance(data, dict | list)):
        return
    items = [*data.values()] if isinstance(data, dict) else data
    if isinstance(data, dict):
        yield from ([key, str(value)] for key, value in data.items() if _is_plain(value))
    elif items and all(map(_is_plain, items)):
        yield [*map(str, items)]
    for item in items[:100]:
        yield from _rows(item, depth - 1)


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int | float)
