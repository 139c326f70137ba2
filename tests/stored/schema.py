"""Describes stored JSON by its keys alone, so that only a change to the format changes the text."""

from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from treadle_core.frozen import Tagged


def describe(roots):
    """A line for each key. A value that has been described before is referred to by its path."""
    lines, seen = [], {}

    def text_of(shape, path):
        origin, arguments = get_origin(shape), get_args(shape)
        if origin is Annotated:
            return text_of(arguments[0], path)
        if origin is Literal:
            return " | ".join(sorted(map(repr, arguments)))
        if origin in (Union, UnionType) or _is_a_model(shape):
            members = sorted(_members(shape), key=lambda pair: pair[0])
            return " | ".join(member(kind, one, path) for kind, one in members)
        if origin:
            inner = (text_of(one, f"{path}[]") for one in arguments if one is not ...)
            return f"{'map' if origin is dict else 'list'}[{', '.join(inner)}]"
        return "null" if shape is NoneType else shape.__name__

    def member(kind, shape, path):
        if not _is_a_model(shape):
            return text_of(shape, path)
        if (kind, shape) not in seen:
            seen[kind, shape] = path = f"{path.partition('<')[0]}<{kind}>" if kind else path
            for key, field in sorted(_fields(shape).items()):
                if not (kind and key == "kind"):
                    text = text_of(field.annotation, f"{path}.{key}" if not kind else key)
                    lines.append(f"{path}.{key}{'' if field.is_required() else '?'}: {text}")
        return f"@{seen[kind, shape]}"

    for name, shape in roots.items():
        lines.append(f"{name}: {text_of(shape, name)}")
    return sorted(lines)


def _is_a_model(shape):
    return isinstance(shape, type) and issubclass(shape, BaseModel)


def _members(shape):
    """Each alternative of a union, with its `kind` if it has one."""
    if get_origin(shape) in (Annotated, Union, UnionType):
        inner = get_args(shape)[:1] if get_origin(shape) is Annotated else get_args(shape)
        return [pair for one in inner for pair in _members(one)]
    if _is_a_model(shape) and issubclass(shape, Tagged):
        return [(kind, one) for kind, one in shape.kinds.items() if issubclass(one, shape)]
    if _is_a_model(shape) and (kind := shape.model_fields.get("kind")):
        return [(name, shape) for name in get_args(kind.annotation) or [""]]
    return [("", shape)]


def _fields(model):
    models = (model, *getattr(model, "part_types", ()))
    fields = (pair for one in models for pair in one.model_fields.items())
    return {field.alias or name: field for name, field in fields if not field.exclude}
