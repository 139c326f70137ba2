"""Whether the cases of an old test live on in the files that a change has edited."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

_TITLE = re.compile(
    r"#|//|(async )?(def|fn|func|class|(public )?void) |(it|test|describe|t\.Run)\(.*[{(]$"
)
_VALUE_OR_CALL = re.compile(r"""["]([^"]*)"|'([^']*)'|\b(\d[\d.]*)|(\w+)\(""")
_DECLARED = re.compile(
    r"""\b(?:def|fn|func|void|fun) +(\w+)|\b(?:it|test|specify)[\w.]*\(\s*(["'`])(.+?)\2\s*,"""
    r"|\bTEST(?:_[FP])?\(\w+, *(\w+)"
)


class EditedTests:
    def __init__(self, old_lines: Sequence[str], new_lines: Sequence[str]) -> None:
        self._old = old_lines
        self._new = new_lines

    def new_among(self, tests: set[str]) -> set[str]:
        """Those that these files declare now, and did not before."""
        return {*dict(_bodies(self._new, tests))} - {*dict(_bodies(self._old, tests))}

    def living_on(self, gone: set[str], successors: set[str]) -> Iterator[str]:
        """Those whose values and calls are in a test that is new, or in a new line.

        A test that is only switched off still has its values, in lines that no longer run.
        """
        if not keeps_its_cases(self._old, self._new):
            return
        new_tests = [line for _, body in _bodies(self._new, successors) for line in body]
        at_hand = _values([*new_tests, *_only_in(self._new, self._old)])
        found: dict[str, bool] = {}
        for name, body in _bodies(self._old, gone):
            values = _values(body)
            is_kept = values <= at_hand if values else {*body} <= {*new_tests}
            found[name] = found.get(name, True) and is_kept
        yield from (name for name in found if found[name])


def titles_in(lines: Sequence[str]) -> dict[int, str]:
    """By their line numbers, the names of tests that a runner would report as they stand."""
    declared = ((number, _DECLARED.search(line)) for number, line in enumerate(lines, 1))
    titles = {number: one[1] or one[3] or one[4] for number, one in declared if one}
    return {
        number: title for number, title in titles.items() if _is_a_title(lines[number - 1], title)
    }


def _is_a_title(line: str, name: str) -> bool:
    if re.search(r"\b(def|fn|func|void|fun) ", line):
        return bool(re.match(r"test|Test(?!Main$)", name))
    return not re.search(r"[$%\\]", name) and len(name) < 100


def keeps_its_cases(old_lines: Sequence[str], new_lines: Sequence[str]) -> bool:
    """Whether each value and call that an edit takes out of the tests is put in somewhere else."""
    return _values(_only_in(old_lines, new_lines)) <= _values(_only_in(new_lines, old_lines))


def _only_in(these: Iterable[str], others: Iterable[str]) -> Iterable[str]:
    return Counter(map(str.strip, these)) - Counter(map(str.strip, others))


def _values(lines: Iterable[str]) -> set[str]:
    code = (line for line in lines if not _TITLE.match(line))
    return {"".join(found) for line in code for found in _VALUE_OR_CALL.findall(line)}


def _bodies(lines: Sequence[str], names: set[str]) -> Iterator[tuple[str, list[str]]]:
    """For each of these tests, what follows its title, as far as it is indented."""
    for place, line in enumerate(lines):
        if not (declared := _DECLARED.search(line)):
            continue
        title = re.escape(declared[1] or declared[3] or declared[4])
        is_it = re.compile(rf"(^|[ .:]){title}($|[\[/(]| [#(\[])").search
        if owners := [*filter(is_it, names)]:
            body = [line[declared.end() :], *_indented_under(line, lines[place + 1 :])]
            yield from ((name, [*filter(None, map(str.strip, body))]) for name in owners)


def _indented_under(title: str, lines: Iterable[str]) -> Iterator[str]:
    deeper = re.compile(rf"\s{{{len(title) - len(title.lstrip()) + 1}}}|\s*($|\)|{{)")
    return takewhile(deeper.match, lines)
