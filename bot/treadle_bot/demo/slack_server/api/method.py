"""How a Web API method is declared, and how its arguments are read."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from treadle_bot.demo.slack_server.content.blocks import invalid, parse_blocks
from treadle_bot.demo.slack_server.protocol import Json, Refusal

TIER_2, TIER_3, TIER_4 = 20, 50, 100


@dataclass(frozen=True)
class Method:
    name: str
    answer: Callable[[Json], Json]
    scope: str | None = None
    per_minute: int | None = None
    token: Literal["bot", "app"] = "bot"


def require_scope(needed: str, granted: tuple[str, ...]) -> None:
    if needed not in granted:
        raise Refusal("missing_scope", needed=needed, provided=",".join(granted))


def decoded(value: object) -> Any:
    """Forms and query strings carry structured arguments as JSON text."""
    return json.loads(value) if isinstance(value, str) else value


def _checked_blocks(value: object) -> object:
    try:
        blocks = decoded(value)
    except ValueError:
        raise Refusal("invalid_blocks_format") from None
    parse_blocks(blocks)
    return blocks


class Arguments(BaseModel):
    model_config = ConfigDict(frozen=True)

    @classmethod
    def read(cls, arguments: Json) -> Self:
        try:
            return cls.model_validate({k: v for k, v in arguments.items() if v is not None})
        except ValidationError as error:
            raise invalid("invalid_arguments", error) from None


class Metadata(Arguments):
    event_type: str
    event_payload: Json


class Content(Arguments):
    """The arguments that say what a message holds, however it is sent."""

    text: str = ""
    blocks: Annotated[list[Json] | None, BeforeValidator(_checked_blocks)] = None
    metadata: Annotated[Metadata | None, BeforeValidator(decoded)] = None
    link_names: bool = False
    parse: str = "none"
    unfurl_links: bool = True
    unfurl_media: bool = True

    def message_fields(self) -> Json:
        if not self.text and not self.blocks:
            raise Refusal("no_text")
        metadata = {"metadata": self.metadata.model_dump()} if self.metadata else {}
        return {
            "text": self.text[:40_000],
            "blocks": self.blocks or [],
            "link_names": self.link_names or self.parse == "full",
            "may_unfurl": self.unfurl_links or self.unfurl_media,
            **metadata,
        }
