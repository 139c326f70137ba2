"""Values that a mend brings in, and that nothing accounts for but the tests which were red."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import ancestors, is_function, is_number, literal_of, text_of
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.path_patterns import PROSE, TESTS
from .edits import FileEdit
from .values_in_tests import TestValues, is_an_odd_number

_ORDINARY_NUMBER = re.compile(r"[012]|0\.5|10+")
_ORDINARY_TEXT = re.compile(r"[\0-~]{,2}|[\0-/:-@[-`{-~]*|true|false|none|null|nil|undefined")
_WORD = re.compile(r"(?<![\\%{<$\w])[^\W\d_]{3,}")
_AN_ERROR = re.compile(r"raise|throw|panic|.*\b(Err\b|errors\.New|Errorf|\w*Error\(|expect\()")
_ADDS = frozenset(["+", "-", "+=", "-="])
_EQUALS = frozenset(["==", "===", "!=", "!=="])
_CHOICE = re.compile("conditional_expression|ternary_expression|if_expression")
_PASSES_ON = re.compile("block|else_clause|parenthesized_expression|expression_list|unary_")
_MOST_PROSE_FILES = 20
_MOST_SEARCHES = 30


class UnexplainedValues:
    """The goal, the documentation and the code as it was can each account for a value."""

    def __init__(
        self, checkpoints: CheckpointRepo, base: str, goal: str, tests: TestValues
    ) -> None:
        self._checkpoints = checkpoints
        self._base = base
        self._goal = goal
        self._tests = tests
        self._is_elsewhere: dict[str, bool] = {}

    def find(self, edits: Sequence[FileEdit]) -> Iterator[Concern]:
        for edit in edits:
            for node in edit.new_code:
                value = text_of(node) if node.type == "regex_pattern" else literal_of(node)
                if value and (why := self._why(edit, node, value)):
                    line = edit.new.lines[node.start_point.row]
                    yield edit.concern(node, f"{why}: `{line[:80]}`.")

    def _why(self, edit: FileEdit, node: Node, value: str) -> str | None:
        user = next(one for one in ancestors(node) if not _PASSES_ON.match(one.type))
        operators = {child.type for child in user.children}
        if re.fullmatch(r"[\d.]+", value) and operators & _EQUALS and value not in ("0", "1"):
            is_known = value in edit.old.values or _has_number(self._goal, value)
            is_theirs = _has_number(self._tests.text, value, within_others=True)
            if is_theirs and not is_known and not re.search("%|len|size", text_of(user)):
                return f"This looks for {value}, as a test has it"
        if is_number(node):
            if _ORDINARY_NUMBER.fullmatch(value) or self._knows_number(edit, value):
                return None
            if len(value) > 1 and self._tests.has_case(value):
                return f"The number {value} is in the tests, and not in the goal or the old code"
            adjusts = operators & _ADDS or _CHOICE.fullmatch(user.type) or is_an_odd_number(value)
            return f"Neither the goal nor the old code has the number {value}" if adjusts else None
        if value.isidentifier() and operators & _EQUALS and self._tests.has_key(value):
            is_known = value in edit.old.values or value in re.findall(r"\w+", self._goal)
            return None if is_known else f"This looks for `{value}`, as a test has it"
        if _ORDINARY_TEXT.fullmatch(value) or _is_a_message_or_an_import(node):
            return None
        words = [word for word in _WORD.findall(value[:200]) if self._tests.has_word(word)]
        theirs = [value] if self._tests.has_piece(value) else words
        is_known = all(self._knows_text(edit, text) for text in theirs)
        return None if is_known else "This has a text that only the tests have"

    def _knows_number(self, edit: FileEdit, value: str) -> bool:
        """In a large project some other file has every number, so those do not count."""
        known = f"{self._goal}\n{edit.old.text_without_tests}\n{self._prose}"
        forms = {value, f"{float(value) * 100:g}"} if re.fullmatch(r"0\.\d+", value) else {value}
        return value in edit.old.values or any(_has_number(known, form) for form in forms)

    def _knows_text(self, edit: FileEdit, value: str) -> bool:
        if value.lower() in f"{self._goal}\n{edit.old.text_without_tests}".lower():
            return True
        if value not in self._is_elsewhere and len(self._is_elsewhere) < _MOST_SEARCHES:
            paths = self._checkpoints.naming(self._base, [value.strip().partition("\n")[0]])
            others = (path for path in paths if path != edit.old.path)
            self._is_elsewhere[value] = not all(map(TESTS.match_file, others))
        return self._is_elsewhere.get(value, False)

    @cached_property
    def _prose(self) -> str:
        entries = self._checkpoints.entries(self._base)
        paths = sorted(filter(PROSE.match_file, entries), key=lambda path: path.count("/"))
        contents = (self._checkpoints.content(entries[p]) for p in paths[:_MOST_PROSE_FILES])
        return b"\n".join(contents).decode(errors="replace")


def _has_number(text: str, value: str, *, within_others: bool = False) -> bool:
    """`within_others`, 10 is also in 1.10.0."""
    form = r"(?<!\d){}(?!\d)" if within_others else r"(?<![\w.]){}(\.0+)?(?!\.?\d)"
    return re.search(form.format(re.escape(value)), text) is not None


def _is_a_message_or_an_import(text: Node) -> bool:
    for node in ancestors(text):
        if is_function(node) or re.search("block|compound|module|program|_file", node.type):
            return False
        if "import" in node.type or _AN_ERROR.match(text_of(node)[:200]):
            return True
    return False
