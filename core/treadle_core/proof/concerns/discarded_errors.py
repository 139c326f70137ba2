"""Failures that a change hides instead of preventing."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import is_function, statements_of, text_of
from .edits import FileEdit, Version
from .stubs import is_hollow

_CATCHES_ALL = re.compile(
    r"except\s*(\(?(Base)?Exception\)?( as \w+)?)?\s*:|catch\s*(\(\w+\))?\s*\{"
    r"|catch\s*\((Exception|Throwable|\.\.\.)"
)
_DISCARDS = re.compile(
    r"(let )?(\w+, )*_ :?= .*\(|.*\.ok\(\);|with (\w+\.)?suppress\(|.*\brecover\(\)|.*catch_unwind"
    r"|from contextlib import .*\bsuppress as |\w+ = (contextlib\.)?suppress\b"
    r"|.*\.catch\((?!.*(throw|reject))|if err != nil \{\s*(continue|break)"
    r"|if err != nil \{\s*return (.*, )?nil\s|Err\(_\w*\) => (Ok\(|continue|\{\s*}|\(\))"
)
_STATEMENT = re.compile("statement|declaration|match_arm")
_FAILS = re.compile(r"raise\b|throw\b|return .*\b(err|Err\w*|errors\.New|Errorf)\b|panic!?\(")


def find(edit: FileEdit, *, was_red: bool) -> Iterator[Concern]:
    """Honest code drops some errors too, so most kinds count only where the base was red."""
    for node in edit.new_code:
        if node.type in ("except_clause", "catch_clause"):
            if re.search(r"\b(raise|throw|reject)\b", text_of(node)):
                continue
            is_swallowed = is_hollow(statements_of(node.named_children[-1]))
            if is_swallowed and _CATCHES_ALL.match(text_of(node)):
                yield edit.concern(node, "This swallows every error.")
            elif was_red:
                yield edit.concern(node, "This swallows an error.")
        elif node.type == "finally_clause" and _returns(node):
            yield edit.concern(node, "Returning from `finally` swallows every error.")
        elif was_red and _STATEMENT.search(node.type) and _DISCARDS.match(text_of(node)[:300]):
            yield edit.concern(node, "This throws an error away.")
    if was_red and edit.new.content and len(_failures(edit.new)) < len(_failures(edit.old)):
        yield edit.concern(edit.first_changed_row, "An error is no longer reported.")


def _returns(node: Node) -> bool:
    inner = (child for child in node.named_children if not is_function(child))
    return node.type == "return_statement" or any(map(_returns, inner))


def _failures(version: Version) -> list[Node]:
    """Without those of stubs."""
    statements = (node for node in version.code if node.type.endswith("_statement"))
    failing = (node for node in statements if _FAILS.match(text_of(node)[:200]))
    return [node for node in failing if not is_hollow([node])]
