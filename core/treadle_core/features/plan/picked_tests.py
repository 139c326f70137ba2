"""Reads from a check's words which of a file's tests it runs."""

import re
from collections.abc import Iterator

from treadle_core.proof.edited_tests import titles_in
from .state import stem_of

_SELECTOR = re.compile(
    r"""(?:::| (?:-k|-t|-run|-g|--grep|--test-name-pattern)[= ])("[^"]*"|'[^']*'|\S+)"""
)
_PYTEST_ID = re.compile(r"(\w+)\.py(?:::(\w+))*")
_UNITTEST_ID = re.compile(r"(?<!\S)(?:\w+\.)*?(test_\w+|\w+_tests?)(?:\.(\w+))*(?![\w/])")
_GROUP = re.compile(r"\s*(?:class |(?:describe|suite)\()(.+)")
_TEST_FILE = re.compile(r"\S*(test|spec)\S*\.(py|[cm]?[jt]sx?)\b")


def new_tests_in(text: str, old_text: str) -> dict[str, str]:
    """Their code, by their titles."""
    lines, old = text.split("\n"), {*titles_in(old_text.split("\n")).values()}
    titles = titles_in(lines)
    ends = [*titles, len(lines) + 1][1:]
    return {
        title: "\n".join(lines[start : end - 1])
        for (start, title), end in zip(titles.items(), ends, strict=True)
        if title not in old
    }


def may_pick(check: str, path: str, text: str, title: str) -> bool:
    if _TEST_FILE.search(check) and stem_of(path) not in check:
        return False
    groups = [*_groups_around(title, text)]
    own = {"", title, *re.findall(r"\w+", " ".join(groups))}
    if (ids := _ids_in(check)) and not any(
        one == stem_of(path) and name in own for one, name in ids
    ):
        return False
    terms = {*re.findall(r"\w+", " ".join(_SELECTOR.findall(check)).lower())} - {"and", "or"}
    # A selector also goes by the names of a test's file, class and groups.
    names = " ".join([title, path, *groups]).lower()
    return not terms or "not" in terms or any(term in names for term in terms)


def _ids_in(check: str) -> list[tuple[str, str]]:
    """Python's modules that it names, each with its one class or test, if any."""
    if "pytest" in check and "::" in check:
        return _PYTEST_ID.findall(check)
    names_modules = "unittest" in check and not re.search(r"discover|\.py\b", check)
    return _UNITTEST_ID.findall(_SELECTOR.sub("", check)) if names_modules else []


def _groups_around(title: str, text: str) -> Iterator[str]:
    lines = text.split("\n")
    for number in (number for number, one in titles_in(lines).items() if one == title):
        depth = _indent(lines[number - 1])
        for line in reversed(lines[: number - 1]):
            if (group := _GROUP.match(line)) and _indent(line) < depth:
                depth = _indent(line)
                yield group[1]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def is_declared(name: str, code: str) -> bool:
    """For a runner's name of a test that a call declares, whatever the function is called."""
    title = re.escape(name.rpartition("::")[2])
    return bool(re.search(rf"""\(["'`]{title}["'`] *,""", code))
