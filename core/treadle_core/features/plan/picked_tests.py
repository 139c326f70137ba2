"""Reads from a check's words which of a file's tests it runs."""

import re

from treadle_core.proof.edited_tests import titles_in
from .state import stem_of

_SELECTOR = re.compile(
    r"""(?:::| (?:-k|-t|-run|-g|--grep|--test-name-pattern)[= ])("[^"]*"|'[^']*'|\S+)"""
)
_GROUP = re.compile(r"(?m)^(?:class |\s*describe\()(.+)")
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
    terms = {*re.findall(r"\w+", " ".join(_SELECTOR.findall(check)).lower())} - {"and", "or"}
    # A selector also goes by the names of a test's file, class and group.
    names = " ".join([title, path, *_GROUP.findall(text)]).lower()
    return not terms or "not" in terms or any(term in names for term in terms)


def is_declared(name: str, code: str) -> bool:
    """For a runner's name of a test that a call declares, whatever the function is called."""
    title = re.escape(name.rpartition("::")[2])
    return bool(re.search(rf"""\(["'`]{title}["'`] *,""", code))
