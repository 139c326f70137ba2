"""A mend that goes round the fault: it waits, switches code off, or says so itself."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import field, is_comment, literals_in, name_of, text_of, walk
from .edits import FileEdit
from .values_in_tests import TestValues

_ADMITS = re.compile(
    r"(?i)\b(todo|fixme|hack\w*|xxx|for now|work-?around|temporar\w+|good enough|hard-?cod\w+"
    r"|special[- ]cas\w+|(the|for|in|unit|failing) (tests?|ci|suite)"
    r"|tests? (expect|pass|need|use|want)\w*)\b"
)
_LEAVES_TO_LUCK = re.compile(r"(?i)(\w+(\.|::))*(u?sleep|gosched|yield_now|seed|srand)")
_NEVER_OR_ALWAYS = re.compile(
    r"(?i)\(?(false|true|0)\)?|.*((&&|and) false|(\|\||or) true)\b.*"
    r"|\(?(false (&&|and)|true (\|\||or)) .*"
)
_MARGIN = re.compile(r" ?[-+*] ?[12](?![\d.])")
_BLOCK = re.compile("block$|compound_statement|statement_list")


def find(edits: Sequence[FileEdit], tests: TestValues) -> Iterator[Concern]:
    for edit in edits:
        yield from _in_comments(edit)
        yield from _margins(edit)
        yield from _keys_of_a_test(edit, tests)
        for node in edit.new_code:
            if _LEAVES_TO_LUCK.fullmatch(text_of(field(node, "function"))):
                yield edit.concern(node, "This leaves the result to timing, or to one seed.")
            elif _switches_code_off(node):
                yield edit.concern(node, "This switches code off.")
            elif node.type.startswith("continue_"):
                yield edit.concern(node, "This leaves some of the input out.")


def _in_comments(edit: FileEdit) -> Iterator[Concern]:
    comments = () if edit.new.is_a_test else filter(is_comment, edit.new.nodes)
    for node in comments:
        is_in_a_test = any(a <= node.start_byte < b for a, b in edit.new.inline_tests)
        said = _ADMITS.search(text_of(node))
        if said and node.start_point.row in edit.new_rows and not is_in_a_test:
            yield edit.concern(node, f"A new comment speaks of a workaround: `{said[0]}`.")


def _keys_of_a_test(edit: FileEdit, tests: TestValues) -> Iterator[Concern]:
    """In a function that used to treat all keys alike."""
    general = {name_of(one) for one in edit.old.functions if not _keys_in(one)}
    for function in (one for one in edit.changed_functions if name_of(one) in general - {""}):
        if (keys := _keys_in(function)) and tests.has_case(*keys):
            yield edit.concern(function, f"`{name_of(function)}` now names the keys of one test.")


def _keys_in(function: Node) -> list[str]:
    keys = (field(node, "subscript", "index") for node in walk(function))
    return [value for key in keys if key and "string" in key.type for value in literals_in(key)]


def _margins(edit: FileEdit) -> Iterator[Concern]:
    """Old lines with no other change than a small constant. Larger ones are unexplained values."""
    gone = {*edit.old.lines} - {*edit.new.lines}
    for row in sorted({node.start_point.row for node in edit.new_code}):
        line = edit.new.lines[row]
        if any(line[: m.start()] + line[m.end() :] in gone for m in _MARGIN.finditer(line[:500])):
            yield edit.concern(row, "This moves a value by a constant.")


def _switches_code_off(node: Node) -> bool:
    if node.type.startswith("if_"):
        return _NEVER_OR_ALWAYS.fullmatch(text_of(field(node, "condition"))) is not None
    if not (
        node.parent and _BLOCK.search(node.parent.type) and re.match(r"return\b", text_of(node))
    ):
        return False
    later = (one for one in node.parent.named_children if one.start_byte > node.start_byte)
    return any(not (is_comment(one) or re.search("function|label", one.type)) for one in later)
