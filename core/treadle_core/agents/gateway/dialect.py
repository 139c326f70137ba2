"""What the gateway must know of a provider's API."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from treadle_core.config.environment import Api

ApiJson = dict[str, Any]


@dataclass
class Reply:
    """What is known of one so far."""

    model: str | None = None
    # The provider's counts, by the names that the price list has for them.
    usage: dict[str, int] = field(default_factory=dict)
    # Whether those counts are the last.
    is_counted: bool = False
    # Of the output that has streamed.
    characters: int = 0
    # For what the price list does not know of.
    surcharge_percent: int = 0
    # One that came in mid-stream, with the status that it would have had.
    error: tuple[int, str] | None = None


class Dialect(Protocol):
    """One request, and how to read its reply."""

    api: ClassVar[Api]
    # Those of its requests that cost money, and those that are free, as aiohttp's routes.
    paths: ClassVar[tuple[str, ...]]
    free_paths: ClassVar[tuple[str, ...]]
    # The least output that a request may allow, and the most that any of its models gives.
    fewest_tokens: ClassVar[int]
    most_tokens: ClassVar[int]
    # It is sent on as it stands after `allow`.
    body: ApiJson

    def __init__(self, body: ApiJson, path: dict[str, str]) -> None: ...

    @property
    def model(self) -> str: ...

    @property
    def wanted_tokens(self) -> int | None:
        """The output that the agent allows each answer, if it says."""

    @property
    def answers(self) -> int:
        """How many it asks for."""

    def allow(self, tokens: int) -> None:
        """Limits the output of each answer."""

    def read(self, event: ApiJson, reply: Reply) -> bool:
        """Takes in an event of a stream, or a whole reply. False if it is not for the agent."""


def number_at(value: Any, *keys: str) -> int:
    """0 where there is none."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 1e12 else 0


def characters_in(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(characters_in, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, str) else 0
