"""Reads a branch in any language: the values that it looks for, and the constant that it gives."""

import re

from tree_sitter import Node

from treadle_core.proof.syntax import (
    field,
    is_constant,
    literal_of,
    literals_in,
    statements_of,
    text_of,
    walk,
)
from .edits import FileEdit

_EQUALITY = re.compile(
    r"[=!]=|\b(in|is)\b|(?i:equal|cmp\(|includes|contains|starts_?with|has|matches!|isclose|abs\()"
)
_CASE = re.compile(
    "case_clause|match_arm|switch_case|expression_case|case_statement|switch_(rule|block_statement_group)"
)
_ASSIGNMENT = re.compile(
    "assignment|(variable|init)_declarator|(const|var)_spec|(const|static)_item|let_declaration|short_var|preproc_def"
)


def is_a_case(node: Node) -> bool:
    return _CASE.fullmatch(node.type) is not None


def branch_of(node: Node) -> tuple[Node, list[Node]] | None:
    """What it looks for, and what it then does."""
    children = node.named_children
    if is_a_case(node) and children:
        return children[0], [one for child in children[1:] for one in statements_of(child)]
    if node.type == "conditional_expression" and not field(node, "condition"):
        condition, outcomes = children[1], [children[0], children[-1]]
    elif (given := field(node, "condition")) and (then := field(node, "consequence")):
        condition, outcomes = given, [then, field(node, "alternative") or then]
    else:
        return None
    if not _EQUALITY.search(text := text_of(condition)):
        return None
    taken = outcomes["!=" in text and "==" not in text.replace("!==", "")]
    return condition, statements_of(
        taken.named_children[-1] if taken.type == "else_clause" else taken
    )


def answer_of(statements: list[Node], named: dict[str, list[str]]) -> list[str]:
    """The constant that these statements give back or assign. Nothing if they work it out."""
    statements = [one for one in statements if one.type != "break_statement"]
    if not statements or re.match(r"raise|throw|panic|.*\bErr", text_of(last := statements[-1])):
        return []
    while last.type in ("expression_statement", "return_statement") and last.named_children:
        last = last.named_children[0]
    value = (field(last, "right") if _is_a_plain_assignment(last) else None) or last
    return literals_in(value) if is_constant(value) else named.get(text_of(value), [])


def _is_a_plain_assignment(node: Node) -> bool:
    return node.type.startswith("assignment") and text_of(field(node, "operator")) in ("", "=")


def alternatives(condition: Node) -> list[list[Node]]:
    """The ways in which it can hold, each with the parts of it that look for a value."""
    parts, words = condition.named_children, {child.type for child in condition.children}
    if len(parts) == 1 and re.search(
        "parenthesized|_pattern$|_clause$|_label$|_list$", condition.type
    ):
        return alternatives(parts[0])
    if words & {"or", "||", "|"} or condition.type in ("expression_list", "switch_label"):
        return [way for part in parts for way in alternatives(part)]
    if words & {"and", "&&"}:
        return [[one for part in parts for way in alternatives(part) for one in way]]
    if words & {"in", "not in"} and is_constant(parts[-1]) and literal_of(parts[-1]) is None:
        return [[member] for member in parts[-1].named_children]
    is_a_range = words & {"<", ">", "<=", ">="} or text_of(condition).startswith("typeof ")
    return [[]] if is_a_range else [[condition]]


def values_in(parts: list[Node], named: dict[str, list[str]]) -> list[str]:
    nodes = [node for part in parts for node in walk(part)]
    of_names = [value for node in nodes for value in named.get(text_of(node), ())]
    return [*of_names, *(value for part in parts for value in literals_in(part))]


def named_constants(edit: FileEdit) -> dict[str, list[str]]:
    """The names that the change gives to literals."""
    sides = (
        (field(node, "left", "name", "pattern", "declarator"), field(node, "right", "value"))
        for node in edit.new_code
        if _ASSIGNMENT.match(node.type)
    )
    return {
        text_of(name): literals_in(value) for name, value in sides if value and is_constant(value)
    }
