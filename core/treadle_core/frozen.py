"""The bases of every value that is stored or passed between processes."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self, TypeVar, cast, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    SerializationInfo,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)


class Frozen(BaseModel):
    """An immutable value that can be stored as JSON and read back. An alias is a stored name."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        validate_by_name=True,
        serialize_by_alias=True,
        polymorphic_serialization=True,
    )

    def but(self, **changes: object) -> Self:
        """A copy with these fields changed. A plugin has mypy check their names and types."""
        if unknown := changes.keys() - self.__pydantic_fields__.keys():
            raise TypeError(f"{type(self).__name__} has no field {', '.join(sorted(unknown))}")
        return self.model_copy(update=changes)


class Tagged(Frozen):
    """A family of values. Each is stored with its `kind`, and read back as the class of that kind.

    A direct subclass founds a family, to which any module can add.
    """

    kinds: ClassVar[dict[str, Any]]
    kind: str

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if Tagged in cls.__bases__:
            cls.kinds = {}
        for kind in get_args(cls.__pydantic_fields__["kind"].annotation):
            if cls.kinds.setdefault(kind, cls) is not cls:
                raise TypeError(f"{cls.__name__} has the kind of {cls.kinds[kind].__name__}")

    @model_validator(mode="wrap")
    @classmethod
    def _as_its_kind(cls, value: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(value, dict) or "kind" not in value:
            return validate(value)
        if not issubclass(own := cls.kinds.get(value["kind"], object), cls):
            raise ValueError(f"there is no {cls.__name__} of the kind {value['kind']}")
        return validate(value) if own is cls else own.model_validate(value)


OnePart = TypeVar("OnePart", bound=Frozen)


class Extensible(Frozen):
    """A value to which features add parts. Their fields are stored among its own."""

    # Set once, from the list of features.
    part_types: ClassVar[Sequence[type[Frozen]]]
    parts: Mapping[type[Frozen], Frozen] = Field(default_factory=dict, exclude=True)

    def __getitem__(self, part: type[OnePart]) -> OnePart:
        return cast(OnePart, self.parts[part])

    def having(self, *parts: Frozen) -> Self:
        """A copy with these in the place of its parts of the same types."""
        return self.but(parts={**self.parts, **{type(part): part for part in parts}})

    @model_validator(mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        own, parts = dict(value), {}
        for part in cls.part_types:
            keys = own.keys() & _stored_names(part)
            parts[part] = part.model_validate({key: own.pop(key) for key in keys})
        return own | {"parts": parts}

    @model_serializer(mode="wrap")
    def _join(self, dump: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        fields = dump(self)
        for part in self.parts.values():
            fields |= part.model_dump(mode=info.mode)
        return fields


@cache
def _stored_names(part: type[Frozen]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in part.__pydantic_fields__.items())
