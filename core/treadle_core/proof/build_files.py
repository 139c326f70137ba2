"""The statements of a build file that register new tests."""

import re
from pathlib import PurePosixPath

_TEST_AFFIX = re.compile(r"(?i)^(test|check)s?[_-]|[_-]tests?$")
_CALL = re.compile(r"(?m)^[ \t]*[\w]+[ \t]*\((?:[^()]|\([^()]*\))*\)[ \t]*\r?\n?")
_STATEMENTS = {
    "CMakeLists.txt": _CALL,
    "Cargo.toml": re.compile(r"(?m)^\[\[test]].*\n?(?:(?!\[).+\n?)*"),
}
_TARGET = re.compile(r"(?i)\s*add_executable\s*\(\s*([\w.-]+)")


def names_of(path: str) -> set[str]:
    """A list of tests may leave out the part that all their files' names share."""
    stem = PurePosixPath(path).stem
    return {stem, _TEST_AFFIX.sub("", stem)}


def split_off_tests(path: str, old: str, new: str, tests: list[str]) -> tuple[str, str] | None:
    """`new` without what registers the files `tests`, and `old` with it. None if nothing does."""
    if (pattern := _STATEMENTS.get(PurePosixPath(path).name)) is None:
        return None
    known = {tuple(_words(one)): one for one in pattern.findall(old)}
    added = [one for one in pattern.findall(new) if tuple(_words(one)) not in known]
    files = {PurePosixPath(test).name for test in tests}
    names = files | {name for test in tests for name in names_of(test)}
    names |= {m[1] for one in added if files & {*_words(one)} and (m := _TARGET.match(one))}
    without, extended = new, old
    for statement in (one for one in added if names & {*_words(one)}):
        # It may be an old list, which has gained the test.
        rest = tuple(word for word in _words(statement) if word not in names)
        before = known.get(rest, "")
        without = without.replace(statement, before)
        extended = extended.replace(before, statement) if before else f"{extended}\n{statement}"
    return None if without == new else (without, extended)


def _words(statement: str) -> list[str]:
    """A path counts as its last part."""
    return [word.rpartition("/")[2] for word in re.findall(r"[\w./-]+", statement)]
