"""Has mypy check `value.but(field=…)` against the fields of that value's class."""

from mypy.nodes import ARG_NAMED_OPT, ARG_STAR2
from mypy.plugin import Plugin
from mypy.types import Instance, get_proper_type


def _with_fields(call):
    signature, value = call.default_signature, get_proper_type(call.type)
    is_unpacked = call.context.arg_kinds.count(ARG_STAR2)
    if is_unpacked or not isinstance(value, Instance):
        return signature
    names = {
        name
        for base in value.type.mro
        for name in base.metadata.get("pydantic-mypy-metadata", {}).get("fields", ())
    }
    fields = {name: value.type[name].type for name in sorted(names)}
    return signature.copy_modified(
        arg_names=[*fields], arg_types=[*fields.values()], arg_kinds=[ARG_NAMED_OPT] * len(fields)
    )


class ButPlugin(Plugin):
    def get_method_signature_hook(self, fullname):
        return _with_fields if fullname.endswith(".but") else None


def plugin(_version):
    return ButPlugin
