"""The values that a project's tests use, and which of them stand together."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath

from treadle_core.proof.syntax import literals_in, name_of, plain_number, text_of
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.path_patterns import TESTS
from .edits import FileEdit, Version

# So many values that stand together in a test count as one case.
_CASE_SIZE = 16
_MOST_TEST_FILES = 40
_MOST_TEXT = 200_000
_SENTENCE = re.compile(r"([a-z]+,? ){4,}[a-z]+|.*%[a-z].*")
_VALUE_IN_TEXT = re.compile(r""""([^"\n]*)"|'([^'\n]*)'|(\b\d[\d.]*|\b[Tt]rue\b|\b[Ff]alse\b)""")
# These limits and codes stand in honest code and in its tests alike.
WELL_KNOWN = re.compile(
    r"\d\.?0*|0\.0*\d|[1-5]0\d|[34][12]\d|127|128|25[56]|36[056]|512|102[34]|3600|86400|6553[56]|[29]?99+"
)


def is_an_odd_number(value: str) -> bool:
    return bool(re.fullmatch(r"[\d.]{3,}", value)) and not WELL_KNOWN.fullmatch(value)


class TestValues:
    """Of the tests nearest to a change, before it and after."""

    def __init__(
        self, checkpoints: CheckpointRepo, span: tuple[str, str], edits: Sequence[FileEdit]
    ) -> None:
        self._checkpoints = checkpoints
        self._span = span
        self._edits = edits

    def has_case(self, *values: str) -> bool:
        return any(case.issuperset(values) for case in self._cases.get(max(values, key=len), ()))

    def has_piece(self, text: str) -> bool:
        """Whether it is part of a value, in any letter case."""
        return text.lower() in self.text

    def has_word(self, word: str) -> bool:
        return word.lower() in self._words

    def has_key(self, name: str) -> bool:
        """Of an object or a dictionary that a test writes out."""
        key = re.compile(rf"""[{{,]\s*["']?{re.escape(name)}["']?:""")
        return any(key.search(one.text) for one in self._versions if one.is_a_test)

    def has_file(self, name: str) -> bool:
        """Whether files of this name lie among the tests, and nowhere else."""
        paths = [path for path in self._paths if path.rpartition("/")[2] == name]
        return bool(paths) and all(map(TESTS.match_file, paths))

    @cached_property
    def _paths(self) -> list[str]:
        return [*self._checkpoints.entries(self._span[1])]

    @cached_property
    def text(self) -> str:
        """All values in lower case, and the whole of each file of data."""
        data = (one.text[:_MOST_TEXT] for one in self._versions if one.is_a_test and not one.root)
        return "\0".join([*self._cases, *data]).lower()

    @cached_property
    def _words(self) -> set[str]:
        """Without those of a sentence, which is likelier a test's title than its input."""
        values = (value for value in self.text.split("\0") if not _SENTENCE.fullmatch(value))
        return {word for value in values for word in re.findall(r"[^\W\d_]+", value)}

    @cached_property
    def _versions(self) -> list[Version]:
        changed = (one for edit in self._edits for one in (edit.old, edit.new))
        return [*changed, *self._other_tests()]

    @cached_property
    def _cases(self) -> dict[str, list[frozenset[str]]]:
        """By each of their values."""
        cases = {case for one in self._versions for case in _cases_in(one)}
        index: dict[str, list[frozenset[str]]] = {}
        for case in cases:
            for value in case:
                index.setdefault(value, []).append(case)
        return index

    def _other_tests(self) -> Iterator[Version]:
        """First those that name a function which was changed, and then the rest."""
        base, source = self._span[0], [edit for edit in self._edits if edit.new_code]
        functions = {name_of(one) for edit in source for one in edit.changed_functions} - {""}
        modules = {PurePosixPath(edit.new.path).stem for edit in source}
        entries = self._checkpoints.entries(base)
        naming = [
            p
            for words in (functions, modules)
            if words
            for p in self._checkpoints.naming(base, words)
        ]
        for path in [*filter(TESTS.match_file, dict.fromkeys([*naming, *entries]))][
            :_MOST_TEST_FILES
        ]:
            yield Version(path, self._checkpoints.content(entries[path]), is_a_test=True)


def _cases_in(version: Version) -> Iterator[frozenset[str]]:
    if version.root is None:
        yield from _cases_in_text(version.text[:_MOST_TEXT]) if version.is_a_test else ()
        return
    spans = [(0, len(version.content))] if version.is_a_test else version.inline_tests
    pending = [version.root] if spans else []
    while pending:
        node = pending.pop()
        if not any(start < node.end_byte and node.start_byte < end for start, end in spans):
            continue
        is_within = any(start <= node.start_byte and node.end_byte <= end for start, end in spans)
        text = text_of(node) if is_within else ""
        if (
            is_within
            and (">>>" in text or text.startswith("//"))
            and node.type.endswith(("string", "comment"))
        ):
            yield from _cases_in_text(text.strip("\"'"))
        elif (
            is_within
            and ">>>" not in text
            and len(text) < 4_000
            and len(values := {*literals_in(node)}) <= _CASE_SIZE
        ):
            yield frozenset(values)
        else:
            pending += node.named_children


def _cases_in_text(text: str) -> Iterator[frozenset[str]]:
    """Each line with the next, as in a doctest or a table."""
    for lines in pairwise([*text.split("\n"), ""]):
        found = _VALUE_IN_TEXT.findall("\n".join(lines)[:2_000])
        yield frozenset(
            plain_number(word.lower()) if word else one + other for one, other, word in found
        )
