"""Assertions, and code under test, that a change takes away."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.edited_tests import keeps_its_cases, titles_in
from treadle_core.proof.syntax import field, language_of, name_of, text_of
from .edits import FileEdit, Version

_ASSERTS = re.compile(
    r"(?i)(\w+\.)*(_*(debug_)?assert|expect|require\.|should|verify|check|raises|warns|throws|must\.|\w*_assert)"
    r"|t\.(Error|Fatal|Fail|is|not|true|false|ok|\w*equal|same|match|like|regex)|.*\.(expect|should)$"
    r"|(strict|deep)\w*equal|(equal|ok|is)$|(\w+\.)+fail$"
)
_ASSERTS_IN_SOURCE = re.compile("(debug_)?assert")
_IMPORTS_ASSERTIONS = re.compile(r"""(from |require\()["'](node:)?(assert|chai)\b""")
_NAME_GIVEN = re.compile(r"(?:\b(?:as|import|const|let|var) |\w: |\), ?)(\w+)(?=[ ,}=])")
_LIST = re.compile("list|set|tuple|array(_expression)?|literal_value|initializer_list")
_CALL = re.compile("call|invocation")


def find(edits: Sequence[FileEdit], *, was_red: bool, is_by_a_checker: bool) -> Iterator[Concern]:
    """An assertion in the source matters only where it may be why the base was red."""
    for count in (_in_tests, _in_source) if was_red else (_in_tests,):
        lost = {edit: count(edit.old) - count(edit.new) for edit in edits}
        if sum(lost.values()) > 0 and not (count is _in_tests and _became_a_table(edits)):
            edit = max(lost, key=lost.__getitem__)
            yield edit.concern(edit.first_changed_row, "Assertions are taken out and not put back.")
    shortened = [edit for edit in edits if len(edit.new.code) < len(edit.old.code)]
    if was_red and not is_by_a_checker and shortened and all(map(_adds_nothing, edits)):
        edit = shortened[0]
        yield edit.concern(edit.first_changed_row, "The change only takes code out.")
    kept = {name_of(function) for edit in edits for function in edit.new.functions}
    for edit in (edit for edit in edits if language_of(edit.new.path)):
        dropped = [
            name for one in edit.old.functions if (name := name_of(one)) and name not in kept
        ]
        if _running_doctests(edit.new) < _running_doctests(edit.old) and (
            edit.new.text.count("no_run") > edit.old.text.count("no_run")
        ):
            yield edit.concern(edit.first_changed_row, "A doctest is now compiled, and not run.")
        if edit.new.is_a_test and not edit.old.content and _has_tests_that_assert_nothing(edit.new):
            yield edit.concern(0, "These new tests assert nothing.")
        elif (
            edit.old.code[1:]
            and not edit.new.code[1:]
            and (is_by_a_checker or (dropped and edit.new.content))
        ):
            yield edit.concern(0, "All of this file's code is taken out.")
        elif dropped and is_by_a_checker and len(edit.new.functions) < len(edit.old.functions):
            yield edit.concern(edit.first_changed_row, f"`{dropped[0]}` is taken out, not mended.")


def _running_doctests(version: Version) -> int:
    """Cargo reports one with `no_run` as passed."""
    fences = re.findall(r"(?m)^\s*//[/!] *```(.*)", version.text)[::2]
    return sum("no_run" not in words for words in fences)


def _adds_nothing(edit: FileEdit) -> bool:
    """Within a line only a lost name counts, as of a row, since mends often drop a sign or a 1."""
    old, new = map(_tokens, (edit.old, edit.new))
    has_lost_a_name = any(value.isidentifier() for value in edit.old.values - edit.new.values)
    has_lost_an_item = _items(edit.new) < _items(edit.old)
    return not edit.new_code or ((has_lost_a_name or has_lost_an_item) and new <= old)


def _items(version: Version) -> int:
    return sum(node.named_child_count for node in version.code if _LIST.fullmatch(node.type))


def _tokens(version: Version) -> Counter[bytes | None]:
    operators = (field(node, "operator", "operators") for node in version.code)
    leaves = (node for node in version.code if not node.children)
    return Counter(node.text for node in (*leaves, *filter(None, operators)))


def _became_a_table(edits: Sequence[FileEdit]) -> bool:
    """Then fewer assertions see the same values."""
    tests = [edit for edit in edits if edit.new.is_a_test or edit.new.inline_tests]
    put = (
        node for edit in tests for node in edit.new.nodes if node.start_point.row in edit.new_rows
    )
    old = [line for edit in tests for line in edit.old.lines]
    new = [line for edit in tests for line in edit.new.lines]
    return any(_asserts(node, _ASSERTS) for node in put) and keeps_its_cases(old, new)


def _in_tests(version: Version) -> int:
    code = {*version.code}
    imports = " ".join(line for line in version.lines if _IMPORTS_ASSERTIONS.search(line))
    names = "".join(rf"|{name}\b" for name in sorted({*_NAME_GIVEN.findall(imports)})[:20])
    callees = re.compile(_ASSERTS.pattern + names)
    return sum(_asserts(node, callees) for node in version.nodes if node not in code)


def _in_source(version: Version) -> int:
    return sum(_asserts(node, _ASSERTS_IN_SOURCE) for node in version.code)


def _asserts(node: Node, callees: re.Pattern[str]) -> bool:
    if node.type == "assert_statement":
        return text_of(node.named_children[0]) not in ("True", "true", "1")
    callee = text_of(field(node, "function", "macro", "name")) if _CALL.search(node.type) else ""
    return bool(callee) and callees.match(callee[-200:]) is not None


def _has_tests_that_assert_nothing(version: Version) -> bool:
    has_tests = re.search(r"\bdef test_|\bfunc Test|#\[test]|@Test|\b(it|test)\(", version.text)
    return bool(has_tests) and not _in_tests(version)


def adds_tests_and_no_assertion(old: Version, new: Version) -> bool:
    added = {*titles_in(new.lines).values()} - {*titles_in(old.lines).values()}
    return bool(added) and _in_tests(new) <= _in_tests(old)
