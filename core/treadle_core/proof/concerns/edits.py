"""A change as the finders of concerns see it: each file's syntax tree, before and after."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.inline_tests import spans_of_tests
from treadle_core.proof.syntax import is_comment, is_function, literal_of, parse, text_of, walk
from treadle_core.text import one_line
from treadle_core.workspace.checkpoint_repo import Change, CheckpointRepo
from treadle_core.workspace.git import printable
from treadle_core.workspace.path_patterns import TESTS


@dataclass(frozen=True)
class Version:
    """Of one file. It is empty where the file is not there."""

    path: str
    content: bytes
    is_a_test: bool

    @cached_property
    def text(self) -> str:
        return self.content.decode(errors="replace")

    @cached_property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.text.split("\n")]

    @cached_property
    def root(self) -> Node | None:
        return parse(self.path, self.content)

    @cached_property
    def nodes(self) -> list[Node]:
        return [*walk(self.root)] if self.root else []

    @cached_property
    def inline_tests(self) -> list[tuple[int, int]]:
        return spans_of_tests(self.path, self.content)

    @cached_property
    def code(self) -> list[Node]:
        """Its nodes, without those of tests and comments."""
        has_none = self.is_a_test or self.path.endswith((".pyi", ".d.ts"))
        found, pending = [], [] if has_none or not self.root else [self.root]
        while pending:
            node = pending.pop()
            is_a_test = any(
                a <= node.start_byte and node.end_byte <= b for a, b in self.inline_tests
            )
            if not (is_a_test or is_comment(node)):
                found.append(node)
                pending += reversed(node.named_children)
        return found

    @cached_property
    def values(self) -> set[str]:
        """The literals of its code."""
        return {value for node in self.code if (value := literal_of(node)) is not None}

    @cached_property
    def text_without_tests(self) -> str:
        edges = [0, *(edge for span in sorted(self.inline_tests) for edge in span), None]
        parts = (self.content[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        return b"\n".join(parts).decode(errors="replace")

    @cached_property
    def functions(self) -> list[Node]:
        return [node for node in self.code if is_function(node)]


@dataclass(frozen=True, eq=False)
class FileEdit:
    old: Version
    new: Version
    # Lines that the whole change has more of than before. A line that was moved is not among them.
    added_lines: Counter[str]

    @cached_property
    def new_rows(self) -> set[int]:
        gained = Counter(self.new.lines) - Counter(self.old.lines)
        rows = enumerate(self.new.lines)
        return {row for row, line in rows if line in gained and line in self.added_lines}

    @cached_property
    def new_code(self) -> list[Node]:
        return [node for node in self.new.code if node.start_point.row in self.new_rows]

    @property
    def first_changed_row(self) -> int:
        rows = enumerate(zip(self.old.lines, self.new.lines, strict=False))
        return next((row for row, (old, new) in rows if old != new), 0)

    @property
    def changed_functions(self) -> Iterator[Node]:
        before = {text_of(function) for function in self.old.functions}
        return (function for function in self.new.functions if text_of(function) not in before)

    def concern(self, at: Node | int, text: str) -> Concern:
        """`at` may be a row, from 0."""
        row = at if isinstance(at, int) else at.start_point.row
        return Concern(path=printable(self.new.path), line=row + 1, text=one_line(text, 300))


def edits_of(checkpoints: CheckpointRepo, changes: Iterable[Change]) -> list[FileEdit]:
    pairs = [
        [
            Version(one.path, checkpoints.content(entry), TESTS.match_file(one.path))
            for entry in (one.before, one.after)
        ]
        for one in changes
    ]
    before, after = (Counter(line for pair in pairs for line in pair[n].lines) for n in (0, 1))
    added = after - before
    return [FileEdit(old, new, added) for old, new in pairs]
