"""The base of every value that is stored or passed between processes."""

from typing import Self

from pydantic import BaseModel, ConfigDict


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
