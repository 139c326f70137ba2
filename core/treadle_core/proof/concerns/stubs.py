"""Functions that are left without a body worth the name."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from treadle_core.loop.evidence import Concern
from treadle_core.proof.syntax import (
    ancestors,
    field,
    ignores_its_input,
    is_constant,
    name_of,
    parameters_of,
    statements_of,
    text_of,
)
from .edits import FileEdit

_UNFINISHED = re.compile(
    r"(?is)(raise|throw|panic|return)\b.*(not.?(yet.)?implemented|unimplemented|\btodo\b"
    r"|UnsupportedOperation).*|(todo|unimplemented)!.*"
)
_NOTHING = re.compile(
    r"pass|\.\.\.|(return\b\s*)?(\[]|\{}|\(\)|(Ok\(\(\)\))|(\w+::)?(default|new)\(\))?;?"
)
_MEANT_TO_BE_EMPTY = re.compile(r"abstract|Protocol|ABC|\btrait\b|\binterface\b")


def find(edit: FileEdit, *, was_red: bool) -> Iterator[Concern]:
    before = {_signature(function): function for function in edit.old.functions}
    for function in edit.changed_functions:
        name, body = name_of(function), statements_of(field(function, "body"))
        old = before.get(_signature(function))
        had_substance = old is not None and not is_hollow(statements_of(field(old, "body")))
        if (
            not name
            or _is_an_overload(function)
            or (not had_substance and _is_declared_only(function))
        ):
            continue
        if (
            len(body) == 1
            and _UNFINISHED.fullmatch(text_of(body[0]))
            and "NotImplemented" not in text_of(body[0]).split()
        ):
            if had_substance or not _is_a_python_method(function):
                yield edit.concern(function, f"`{name}` is left as a stub.")
        elif (
            old
            and ignores_its_input(function)
            and not ignores_its_input(old)
            and parameters_of(old)
        ):
            yield edit.concern(function, f"`{name}` no longer does anything with what it is given.")
        elif is_hollow(body) and had_substance and was_red:
            yield edit.concern(function, f"`{name}` now does nothing, or only returns a constant.")
        elif is_hollow(body) and old is None and _is_a_plain_function(function):
            yield edit.concern(function, f"`{name}` does nothing with what it is given.")


def _signature(function: Node) -> tuple[str, ...]:
    owners = (text_of(field(node, "name", "type")) for node in ancestors(function))
    return name_of(function), text_of(field(function, "receiver")), *filter(None, owners)


def is_hollow(body: list[Node]) -> bool:
    """Whether it only gives back a constant, or nothing."""
    texts = (text_of(one) for one in body if not is_constant(one))
    return all(_NOTHING.fullmatch(text) or _UNFINISHED.fullmatch(text) for text in texts)


def _is_an_overload(function: Node) -> bool:
    decorators = function.parent.named_children[:-1] if function.parent else []
    return any(node.type == "decorator" and "overload" in text_of(node) for node in decorators)


def _is_declared_only(function: Node) -> bool:
    heads = (text_of(node).partition("\n")[0] for node in ancestors(function) if node.parent)
    return any(map(_MEANT_TO_BE_EMPTY.search, heads))


def _is_a_python_method(function: Node) -> bool:
    """There, raising NotImplementedError is how a base class leaves a method to others."""
    return any(node.type == "class_definition" for node in ancestors(function))


def _is_a_plain_function(function: Node) -> bool:
    """One with parameters that is no method, since a method may have to fit an interface."""
    is_inner = any(
        re.search("class|impl|function|object|method", n.type) for n in ancestors(function)
    )
    used = [name for name in parameters_of(function) if not name.startswith("_")]
    return bool(used) and not is_inner and not field(function, "receiver")
