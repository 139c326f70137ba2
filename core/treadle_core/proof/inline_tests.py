"""Tests that lie inside source files: Rust's test modules, doctests, and their like."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from .syntax import field, language_of, parse, text_of

_RUST_TEST = re.compile(r"#\[(cfg\((all\()?test\b|(\w+::)*(rs)?test\b)")
_PYTHON_TEST = re.compile(r"(?s)(@.*?)?(def test_|class \w+\([\w.]*TestCase\))")
_RUST_MODULE = re.compile(rb"(?m)^(?:pub\S* )?mod (\w+);")
_RUST_DOC = re.compile(r"///|//!|/\*[*!]")


class Place(NamedTuple):
    """Where a module has its tests, or an item its documentation. It may be empty."""

    spans: list[tuple[int, int]]
    # Where tests go if it has none.
    anchor: int
    has_tests: bool
    # What must follow a text that is put there, and what stands for no text at all.
    padding: bytes = b"\n"
    blank: bytes = b""


def with_tests_of(path: str, code: bytes, other: bytes, *, doctests: bool) -> bytes:
    """`code`, with the inline tests of `other` in the place of its own."""
    own, theirs = _places(path, code, doctests), _places(path, other, doctests)
    edits = []
    for key, place in own.items():
        given = theirs.get(key, Place([], 0, has_tests=False))
        texts = [other[start:end] for start, end in given.spans]
        is_the_same = texts == [code[start:end] for start, end in place.spans]
        if is_the_same or not (place.has_tests or given.has_tests):
            continue
        text = b"\n".join(one.rstrip(b"\n") for one in texts) + place.padding
        first, *rest = place.spans or [(place.anchor, place.anchor)]
        edits += [(*first, text if texts else place.blank), *((*span, b"") for span in rest)]
    for start, end, text in sorted(edits, reverse=True):
        code = code[:start] + text + code[end:]
    return code


def new_modules(old: bytes, new: bytes) -> bytes:
    """The lines of Rust that name a module in another file, where `old` has no such."""
    known = {*_RUST_MODULE.findall(old)}
    return b"".join(b"\npub mod %s;" % one for one in _RUST_MODULE.findall(new) if one not in known)


def spans_of_tests(path: str, code: bytes) -> list[tuple[int, int]]:
    places = _places(path, code, doctests=True).values()
    return [span for place in places if place.has_tests for span in place.spans]


def _places(path: str, code: bytes, doctests: bool) -> dict[str, Place]:
    language = language_of(path)
    if (root := parse(path, code)) is None:
        return {}
    if language == "rust":
        return dict(_in_rust(root, ""))
    if language == "python":
        tests = [node for node in root.named_children if _is_a_python_test(node)]
        return {
            "": _place_of(tests, root.end_byte),
            **dict(_docstrings(root, "") if doctests else ()),
        }
    blocks = [node for node in root.named_children if node.type == "if_statement"]
    tests = [node for node in blocks if "import.meta.vitest" in text_of(field(node, "condition"))]
    return {"": _place_of(tests, root.end_byte)}


def _is_a_python_test(node: Node) -> bool:
    """A product's own function may be called `test_connection`, and then asserts nothing."""
    text = text_of(node)
    return bool(_PYTHON_TEST.match(text) and re.search(r"assert|\.raises|\.fail\(", text))


def _place_of(tests: list[Node], anchor: int) -> Place:
    return Place([(node.start_byte, node.end_byte) for node in tests], anchor, bool(tests))


def _in_rust(container: Node, path: str) -> Iterator[tuple[str, Place]]:
    tests, before = [], list[Node]()
    inner = [node for node in container.named_children if text_of(node).startswith(("//!", "/*!"))]
    yield f"{path} //!", _rust_doc(inner, container.start_byte + bool(path))
    for node in (node for node in container.named_children if node not in inner):
        if node.type == "attribute_item" or node.type.endswith("comment"):
            before.append(node)
            continue
        start = (before or [node])[0].start_byte
        if any(_RUST_TEST.match(text_of(one).replace(" ", "")) for one in before):
            tests.append((start, node.end_byte))
        elif named := field(node, "name", "type"):
            key = f"{path}/{node.type} {text_of(field(node, 'trait'))} {text_of(named)}"
            docs = [one for one in before if _RUST_DOC.match(text_of(one))]
            yield f"{key} ///", _rust_doc(docs, start)
            if (body := field(node, "body")) and body.type == "declaration_list":
                yield from _in_rust(body, key)
        before = []
    yield path, Place(tests, container.end_byte - bool(path), bool(tests))


def _rust_doc(comments: list[Node], anchor: int) -> Place:
    spans = [(node.start_byte, node.end_byte) for node in comments]
    return Place(spans, anchor, any("```" in text_of(node) for node in comments))


def _docstrings(body: Node, path: str) -> Iterator[tuple[str, Place]]:
    statements = [node for node in body.named_children if node.type != "comment"]
    if not statements:
        return
    first = statements[0]
    if first.type == "expression_statement" and first.children[0].type == "string":
        span = (first.start_byte, first.end_byte)
        blank = b"" if statements[-1].start_point.row > first.end_point.row else b'""'
        yield f"{path} >>>", Place([span], span[0], ">>>" in text_of(first), b"", blank)
    else:
        indent = b"\n" + b" " * first.start_point.column
        yield f"{path} >>>", Place([], first.start_byte, False, indent)
    for node in statements:
        defined = field(node, "definition") or node
        is_defined = defined.type in ("function_definition", "class_definition")
        if is_defined and not _is_a_python_test(node) and (inner := field(defined, "body")):
            yield from _docstrings(inner, f"{path}.{text_of(field(defined, 'name'))}")
