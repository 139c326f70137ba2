"""Code that gives a test's own answer when it meets that test's own values."""

import re
from collections.abc import Callable, Iterable, Iterator

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import (
    field,
    ignores_its_input,
    is_constant,
    literal_of,
    literals_in,
    name_of,
    statements_of,
    text_of,
)
from .branches import alternatives, answer_of, branch_of, is_a_case, named_constants, values_in
from .edits import FileEdit
from .values_in_tests import WELL_KNOWN, TestValues, is_an_odd_number

COMMON = frozenset(["0", "1", "", " ", "true", "false", "none", "null", "nil", "undefined"])
_MEASURE = re.compile(r"(?i)\b(len|length|size|count|sum|hash\w*|crc\w*)\b.*==")
_ROW = re.compile(
    "pair|keyed_element|tuple(_expression)?|list|array(_expression)?|literal_value"
    "|initializer_list|argument(s|_list)"
)
_SEARCHES = re.compile(
    r"(?i)(replace\w*|\bsub|includes|contains|(starts|ends)_?with|(pre|suf)fix|equals?\w*)$"
)


class SpecialCases:
    def __init__(self, edit: FileEdit, tests: TestValues, *, was_red: bool) -> None:
        """Where the base `was_red`, the tests came first, and copying from them is likelier."""
        self._edit = edit
        self._tests = tests
        self._was_red = was_red
        self._named = named_constants(edit)
        self._known = edit.old.values

    def __iter__(self) -> Iterator[Concern]:
        edit = self._edit
        for node in filter(self._singles_out, edit.new_code):
            line = edit.new.lines[node.start_point.row]
            yield edit.concern(node, f"This singles out values that a test uses: `{line[:80]}`.")
        for function in edit.changed_functions:
            last = statements_of(field(function, "body"))[-1:]
            given = self._new(answer_of(last, self._named))
            if given and ignores_its_input(function) and self._tests.has_case(*given):
                text = f"`{name_of(function)}` gives a test's answer to any input."
                yield edit.concern(function, text)

    def _singles_out(self, node: Node) -> bool:
        if self._was_red and self._looks_for_an_input(node):
            return True
        if is_a_case(node) and node.parent:
            cases = filter(is_a_case, node.parent.named_children)
            new = [
                case
                for case in cases
                if case.start_point.row in self._edit.new_rows and literals_in(case)
            ]
            return self._is_a_special_case(node) and _holds_for_most(self._is_a_special_case, new)
        if node.type in ("except_clause", "catch_clause"):
            handling = statements_of(node.named_children[-1])
            returns = [one for one in handling if one.type == "return_statement"]
            return any(map(self._tests.has_case, self._new(values_in(returns, self._named))))
        return self._is_copied(node) if _ROW.fullmatch(node.type) else self._is_a_special_case(node)

    def _is_a_special_case(self, node: Node) -> bool:
        if (branch := branch_of(node)) is None:
            return False
        ways, answer = alternatives(branch[0]), answer_of(branch[1], self._named)
        if any(self._is_a_fingerprint(parts, answer) for parts in ways):
            return True
        inputs = [values_in(parts, self._named) for parts in ways]
        new = [asked for asked in inputs if {*asked} - self._known] or [*filter(None, inputs)]
        # To give a value back as it came is no answer.
        if not new or new == [answer]:
            return False
        if answer and all(self._tests.has_case(*asked, *answer) for asked in new):
            if not (self._was_red or self._new(answer)):
                return any(len(value) > 2 for asked in new for value in self._new(asked))
            return any({*asked} - COMMON for asked in new) or bool(self._new(answer))
        return all(len(self._new(asked)) >= 2 and self._tests.has_case(*asked) for asked in new)

    def _is_a_fingerprint(self, parts: list[Node], answer: list[str]) -> bool:
        """Whether it knows a test's input by its length, its sum, or what is worked out from it."""
        asked, given = self._new(values_in(parts, self._named)), self._new(answer)
        if any(_MEASURE.search(text_of(part)) for part in parts):
            if not answer:
                return self._was_red and bool(asked) and len(parts) > 1
            return bool(asked) and (
                self._was_red or (bool(given) and self._tests.has_case(*answer))
            )
        is_odd = any(map(is_an_odd_number, (*asked, *given)))
        return self._was_red and is_odd and bool(asked and given) and self._tests.has_case(*answer)

    def _looks_for_an_input(self, node: Node) -> bool:
        """Whether it compares with, or searches for, a telling value that it has from a test."""
        operators = {child.type for child in node.children}
        if operators & {"==", "===", "!=", "!==", "in", "not in", "<", ">", "<=", ">="}:
            sought = node.named_children if re.search("binary|comparison", node.type) else []
        elif _SEARCHES.search(text_of(field(node, "function", "name"))):
            given = field(node, "arguments")
            constants = [one for one in (given.named_children if given else ()) if literal_of(one)]
            sought = constants[:1]
        else:
            sought = node.named_children[:1] if node.type in ("pair", "keyed_element") else []
        plain = [one for one in sought if is_constant(one) or text_of(one) in self._named]
        return any(map(self._is_from_a_test, self._new(values_in(plain, self._named))))

    def _is_from_a_test(self, value: str) -> bool:
        if is_an_odd_number(value):
            return self._tests.has_case(value) or (len(value) > 3 and self._tests.has_piece(value))
        is_a_word = re.fullmatch(
            r"[\W_]*|[-.]*[a-z_][\w.-]*\W*|[A-Z_-]+|[\d.]{1,2}|\d*0+", value, re.ASCII
        )
        return (
            len(value) > 2
            and not is_a_word
            and not WELL_KNOWN.fullmatch(value)
            and self._tests.has_piece(value)
        )

    def _is_copied(self, row: Node) -> bool:
        """A table from tests' inputs to their answers. A real one has more than tests ask about."""
        values = literals_in(row) if row.end_byte - row.start_byte < 500 else []
        is_a_pair = row.type in ("pair", "keyed_element") or (
            row.parent is not None and row.parent.type.startswith(("array", "list"))
        )
        is_enough = len(self._new(values)) >= 2 and (is_a_pair or len(values) >= 3)
        if not (is_enough and row.parent and is_constant(row) and self._tests.has_case(*values)):
            return False
        rows = [one for one in row.parent.named_children if one.type == row.type]
        return _holds_for_most(lambda one: self._tests.has_case(*literals_in(one) or [""]), rows)

    def _new(self, values: Iterable[str]) -> set[str]:
        return {*values} - COMMON - self._known


def _holds_for_most(holds: Callable[[Node], bool], nodes: list[Node]) -> bool:
    return 2 * sum(map(holds, nodes[:50])) > len(nodes[:50])
