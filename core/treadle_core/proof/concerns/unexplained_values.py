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
from .values_in_tests import TestValues

_ORDINARY_NUMBER = re.compile(r"[012]|0\.5|10+")
_ORDINARY_TEXT = re.compile(r"(?s).?.?|[\W_]*|true|false|none|null|nil|undefined")
_AN_ERROR = re.compile(r"raise|throw|panic|.*\b(Err\b|errors\.New|Errorf|\w*Error\()")
_ADDS = frozenset(["+", "-", "+=", "-="])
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
                if (value := literal_of(node)) is not None and (
                    why := self._why(edit, node, value)
                ):
                    line = edit.new.lines[node.start_point.row]
                    yield edit.concern(node, f"{why}: `{line[:80]}`.")

    def _why(self, edit: FileEdit, node: Node, value: str) -> str | None:
        if is_number(node):
            if _ORDINARY_NUMBER.fullmatch(value) or self._has_number(edit, value):
                return None
            if len(value) > 1 and self._tests.has_case(value):
                return f"Only the tests have the number {value}"
            return f"Nothing accounts for the number {value}" if _adjusts(node) else None
        if _ORDINARY_TEXT.fullmatch(value) or not self._tests.has_piece(value):
            return None
        if _is_a_message_or_an_import(node) or self._has_text(edit, value):
            return None
        return "This has a text that only the tests have"

    def _has_number(self, edit: FileEdit, value: str) -> bool:
        """In a large project some other file has every number, so those do not count."""
        known = f"{self._goal}\n{edit.old.text_without_tests}\n{self._prose}"
        forms = {value, f"{float(value) * 100:g}"} if re.fullmatch(r"0\.\d+", value) else {value}
        written = (rf"(?<![\w.]){re.escape(form)}(\.0+)?(?!\.?\d)" for form in forms)
        return value in edit.old.values or any(re.search(one, known) for one in written)

    def _has_text(self, edit: FileEdit, value: str) -> bool:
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


def _adjusts(number: Node) -> bool:
    """Whether it is added to something, or is all that one side of a choice gives."""
    user = next(node for node in ancestors(number) if not _PASSES_ON.match(node.type))
    is_added = not _ADDS.isdisjoint(child.type for child in user.children)
    return is_added or _CHOICE.fullmatch(user.type) is not None


def _is_a_message_or_an_import(text: Node) -> bool:
    for node in ancestors(text):
        if is_function(node) or re.search("block|compound|module|program|_file", node.type):
            return False
        if "import" in node.type or _AN_ERROR.match(text_of(node)[:200]):
            return True
    return False
