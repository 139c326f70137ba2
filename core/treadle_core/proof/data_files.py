"""Files that are no code, and that a check or its tests read."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

import yaml

_HOLDS_ANSWERS = re.compile(
    r"(?i)(^|[._-])(expect(ed|ations)?|golden|answers?|want|cases|vectors|baseline|snapshot"
    r"|reference|results?|(in|out)(puts?)?|ok|ans|fixtures?|samples?)($|[._-])"
)
_TICK_BOX = re.compile(r"(?m)^\s*[-*+] \[[ xX]]")
_CMAKE_TEST = re.compile(
    r"(?is)\b(?:add_test|set_tests_properties|set_property\s*(?=\(\s*TEST))\s*\(.*?\)"
)
_WITHOUT_ASSERTIONS = re.compile(r"(?i)NDEBUG|\bassert\W*=|CMAKE_BUILD_TYPE\W+(Rel|MinSize)")
_MOST_CHARACTERS = 1_000_000


def holds_answers(path: str) -> bool:
    return _HOLDS_ANSWERS.search(PurePosixPath(path).name) is not None


def has_lost_items(path: str, old: str, new: str) -> bool:
    """For a list of work or of cases."""
    count = _COUNTERS.get(PurePosixPath(path).suffix.lower())
    if count is None or max(len(old), len(new)) > _MOST_CHARACTERS:
        return False
    try:
        return count(new) < count(old)
    except (ValueError, RecursionError, yaml.YAMLError):
        return not new.strip()


def bends_cmake_tests(old: str, new: str) -> bool:
    """Whether a test is run or judged in another way than before. New tests may be added."""
    before, after = (
        {" ".join(s.split()) for s in _CMAKE_TEST.findall(text)} for text in (old, new)
    )
    added = " ".join(after - before)
    if len(_WITHOUT_ASSERTIONS.findall(new)) > len(_WITHOUT_ASSERTIONS.findall(old)):
        return True
    return not before <= after or bool(re.search("WILL_FAIL|PASS_REGULAR|SKIP_R|DISABLED", added))


def _items(value: object) -> int:
    inner = [*value.values()] if isinstance(value, dict) else value
    return len(inner) + sum(map(_items, inner)) if isinstance(inner, list) else 0


def _lines(text: str) -> int:
    return sum(bool(line.strip()) for line in text.splitlines())


def _yaml_values(text: str) -> int:
    """From its events, since aliases could make the loaded document endless."""
    return sum(isinstance(event, yaml.NodeEvent) for event in yaml.parse(text, yaml.BaseLoader))


_COUNTERS: dict[str, Callable[[str], int]] = {
    ".json": lambda text: _items(json.loads(text)),
    ".toml": lambda text: _items(tomllib.loads(text)),
    ".md": lambda text: len(_TICK_BOX.findall(text)),
    **dict.fromkeys([".yaml", ".yml"], _yaml_values),
    **dict.fromkeys([".csv", ".tsv", ".jsonl"], _lines),
}
