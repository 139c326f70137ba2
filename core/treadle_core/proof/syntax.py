"""Syntax trees of source files, and what their nodes have in common across languages."""

import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath

from tree_sitter import Language, Node, Parser

MAX_PARSED_BYTES = 1_000_000
_LANGUAGES = {
    **dict.fromkeys([".py", ".pyi"], "python"),
    **dict.fromkeys([".js", ".mjs", ".cjs", ".jsx"], "javascript"),
    **dict.fromkeys([".ts", ".mts", ".cts"], "typescript"),
    **dict.fromkeys([".cc", ".cpp", ".cxx", ".hpp", ".hh", ".h"], "cpp"),
    ".tsx": "tsx",
    ".rs": "rust",
    ".go": "go",
    ".java": "java",
    ".c": "c",
}
_FUNCTION = re.compile(
    r"(generator_)?function_(definition|declaration|item|expression)|method_(definition|declaration)"
    r"|arrow_function|lambda(_expression)?|func_literal|closure_expression"
)
_TEXT = re.compile(
    r"string|(interpreted_|raw_)?string_literal|template_string|(char|character|rune)_literal"
)
_NUMBER = re.compile(
    r"integer|float|number|(\w+_)?(integer|int|float|number|floating_point)_literal"
)
_WORD = re.compile(r"true|false|boolean_literal|none|null|nil|null_literal|undefined")
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "<<": lambda number, places: number * 2 ** min(places, 64),
}
_ALL_ARGUMENTS = ("arguments", "locals", "super")
_CALLEE_FIELDS = ("function", "macro", "constructor", "type", "name")
# Calls that only wrap or convert a value.
_WRAPPER = re.compile(r"""[A-Z"'\[]|(vec|format|float|int|str|list|tuple|dict|set|bytes|iter)\b""")


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(PurePosixPath(path).suffix.lower())


def parse(path: str, content: bytes) -> Node | None:
    """None for a language that Treadle does not read, and for a file that is too large."""
    language = language_of(path)
    if language is None or len(content) > MAX_PARSED_BYTES:
        return None
    return _parser(language).parse(content).root_node


@cache
def _parser(language: str) -> Parser:
    if language in ("typescript", "tsx"):
        grammar = getattr(import_module("tree_sitter_typescript"), f"language_{language}")
    else:
        grammar = import_module(f"tree_sitter_{language}").language
    return Parser(Language(grammar()))


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def walk(node: Node) -> Iterator[Node]:
    """It and all named nodes below it, in the order of the text."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += reversed(node.named_children)


def ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        yield (node := node.parent)


def is_comment(node: Node) -> bool:
    """Or a docstring."""
    is_a_bare_string = node.type == "expression_statement" and node.children[0].type == "string"
    return node.type.endswith("comment") or is_a_bare_string


def is_function(node: Node) -> bool:
    return bool(_FUNCTION.fullmatch(node.type)) and field(node, "body") is not None


def name_of(function: Node) -> str:
    """Its own, or that of the variable or key which it is assigned to."""
    named = field(function, "name", "declarator")
    while named and (inner := field(named, "declarator")):
        named = inner
    if named is None and function.parent:
        named = field(function.parent, "name", "left", "key")
    return text_of(named)


def parameters_of(function: Node) -> list[str]:
    """Without the object that a method is called on."""
    declared = field(function, "declarator") or function
    while not (listed := field(declared, "parameters", "parameter")):
        if not (inner := field(declared, "declarator")):
            return []
        declared = inner
    names = [text_of(node) for node in walk(listed) if node.type == "identifier"]
    return [name for name in names if name not in ("self", "cls")]


def ignores_its_input(function: Node) -> bool:
    body, parameters = field(function, "body"), parameters_of(function)
    used = {text_of(node) for node in walk(body or function) if node.type.endswith("identifier")}
    return bool(parameters) and used.isdisjoint(parameters) and used.isdisjoint(_ALL_ARGUMENTS)


def statements_of(body: Node | None) -> list[Node]:
    """Without comments. A body that is one expression is that."""
    if body is None:
        return []
    if not re.search("block$|compound_statement|statement_list", body.type):
        return [body]
    children = (child for child in body.named_children if not is_comment(child))
    return [statement for child in children for statement in statements_of(child)]


def is_number(node: Node) -> bool:
    return _NUMBER.fullmatch(node.type) is not None


def literal_of(node: Node) -> str | None:
    """The same for one value however it is written, but for its sign."""
    if _TEXT.fullmatch(node.type):
        is_computed = any(re.search("interpolation|substitution", c.type) for c in node.children)
        return None if is_computed else re.sub(r"""^\w*#*["'`]+|["'`]+#*$""", "", text_of(node))
    if is_number(node):
        return plain_number(text_of(node))
    if (
        node.type in ("binary_operator", "binary_expression")
        and node.end_byte - node.start_byte < 80
    ):
        return _worked_out(node)
    return text_of(node).lower() if _WORD.fullmatch(node.type) else None


def _worked_out(node: Node) -> str | None:
    """For a value that is written as a sum or a product of literals."""
    left, right = (literal_of(side) for side in (node.named_children[0], node.named_children[-1]))
    calculate = _ARITHMETIC.get(text_of(field(node, "operator")))
    if left is None or right is None or calculate is None:
        return None
    if _TEXT.fullmatch(node.named_children[-1].type):
        return left + right if calculate is operator.add else None
    with suppress(ValueError):
        return f"{calculate(float(left), float(right)):.15g}"
    return None


def plain_number(written: str) -> str:
    digits = re.sub(r"_|^-|(?<=[\d.])([iuf](8|16|32|64|128|size)|[nlLuUfF]+)$", "", written)
    with suppress(ValueError):
        return str(int(digits, 0))
    with suppress(ValueError):
        return f"{float(digits):.15g}"
    return written


def literals_in(node: Node) -> list[str]:
    found, pending = [], [node]
    while pending:
        if (value := literal_of(one := pending.pop())) is None:
            pending += reversed(one.named_children)
        else:
            found.append(value)
    return found


def is_constant(node: Node) -> bool:
    """Whether it is made of literals alone, perhaps wrapped, as in `Some(5)` or `[1, 2]`."""
    pending = [node]
    while pending:
        one = pending.pop()
        if one.type in ("identifier", "self", "this") or is_function(one):
            return False
        callee = field(one, *_CALLEE_FIELDS)
        if callee and (_WRAPPER.match(text_of(callee)) or one.type == "keyword_argument"):
            is_of_a_literal = text_of(callee)[0] in "\"'["
            pending += (c for c in one.named_children if c != callee or is_of_a_literal)
        else:
            pending += one.named_children
    return bool(literals_in(node))
