"""Objects that are equal to anything."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import (
    ancestors,
    field,
    is_constant,
    name_of,
    parameters_of,
    text_of,
    walk,
)
from .edits import FileEdit

_COMPARES = re.compile(
    r"""(.*[.:])?\W*(__(eq|ne|lt|le|gt|ge|contains|instancecheck|r?sub)__|eq|ne|partial_cmp|cmp"""
    r"|[eE]quals?|Is|compareTo|asymmetricMatch|operator ?[=!]=|Symbol\.hasInstance)\W*"
)
_EQUALS = re.compile(r"__eq__|eq|[eE]quals?|operator ?==")
_PLAIN_VALUE = re.compile(r"\b(int|float|str|bytes|list|tuple|dict|set|Decimal)\b")
_SPECIAL_NAME = re.compile(r"""["']__(eq|ne)__["']|jest\.asymmetricMatcher""")


def find(edit: FileEdit, *, was_red: bool) -> Iterator[Concern]:
    for function in edit.changed_functions:
        if _COMPARES.fullmatch(name := name_of(function)) and _ignores_the_other(function):
            yield edit.concern(function, f"`{name}` gives its answer without comparing anything.")
        elif _EQUALS.fullmatch(name) and (was_red or _is_of_a_plain_value(function)):
            yield edit.concern(function, f"`{name}` changes what the tests take to be equal.")
    for node in edit.new_code:
        if node.type == "string" and _SPECIAL_NAME.fullmatch(text_of(node)):
            yield edit.concern(node, "This replaces the way in which objects are compared.")


def _is_of_a_plain_value(method: Node) -> bool:
    bases = (text_of(field(node, "superclasses")) for node in ancestors(method))
    return any(map(_PLAIN_VALUE.search, bases))


def _ignores_the_other(function: Node) -> bool:
    """Or looks only at its type, and then says yes."""
    body = field(function, "body")
    assert body
    others, nodes = parameters_of(function)[-1:], [*walk(body)]
    if not any(node.type == "identifier" and text_of(node) in others for node in nodes):
        return not re.search(r"\b(raise|throw|NotImplemented|[fF]alse)\b", text_of(body)) or (
            name_of(function).endswith(("ne", "ne__", "!="))
        )
    is_compared = re.search(r"[=!<>]=|[<>]|\b(self|this|is|in)\b|(?i:eq|cmp)", text_of(body))
    answers = [node for node in nodes if node.type == "return_statement"]
    return (
        not is_compared
        and bool(answers)
        and (any(map(is_constant, answers)) or "isinstance" in text_of(answers[-1]))
    )
