"""The part of Block Kit that Treadle sends, with Slack's limits."""

from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic.functional_validators import AfterValidator

from treadle_bot.demo.slack_server.protocol import Refusal

MAX_BLOCKS = 50

Identifier = Annotated[str, Field(min_length=1, max_length=255)]
Filled = Annotated[str, Field(min_length=1)]


class BlockKitModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class PlainText(BlockKitModel):
    type: Literal["plain_text"]
    text: Filled
    emoji: bool = True


class Mrkdwn(BlockKitModel):
    type: Literal["mrkdwn"]
    text: Filled
    verbatim: bool = False


TextObject = Annotated[PlainText | Mrkdwn, Field(discriminator="type")]


def at_most(characters: int) -> AfterValidator:
    def check(text: PlainText | Mrkdwn) -> PlainText | Mrkdwn:
        if len(text.text) > characters:
            raise ValueError(f"must be at most {characters} characters")
        return text

    return AfterValidator(check)


def require_unique(key: str, values: Iterable[str | None]) -> None:
    given = [value for value in values if value]
    for value in given:
        if given.count(value) > 1:
            raise ValueError(f'{key} "{value}" already exists')


class Confirm(BlockKitModel):
    title: Annotated[PlainText, at_most(100)]
    text: Annotated[TextObject, at_most(300)]
    confirm: Annotated[PlainText, at_most(30)]
    deny: Annotated[PlainText, at_most(30)]
    style: Literal["primary", "danger"] | None = None


class ButtonElement(BlockKitModel):
    type: Literal["button"]
    text: Annotated[PlainText, at_most(75)]
    action_id: Identifier | None = None
    value: Annotated[Filled, Field(max_length=2000)] | None = None
    style: Literal["primary", "danger"] | None = None
    confirm: Confirm | None = None


class Style(BlockKitModel):
    bold: bool = False
    code: bool = False


class TextSpan(BlockKitModel):
    type: Literal["text"]
    text: Filled
    style: Style = Style()


class UserSpan(BlockKitModel):
    type: Literal["user"]
    user_id: Filled
    style: Style = Style()


class EmojiSpan(BlockKitModel):
    type: Literal["emoji"]
    name: Filled
    unicode: str | None = None


class LinkSpan(BlockKitModel):
    type: Literal["link"]
    url: Filled
    text: str | None = None
    style: Style = Style()


RichSpan = Annotated[TextSpan | UserSpan | EmojiSpan | LinkSpan, Field(discriminator="type")]


class RichPart(BlockKitModel):
    type: Literal["rich_text_section", "rich_text_preformatted", "rich_text_quote"]
    elements: Annotated[list[RichSpan], Field(min_length=1)]

    @model_validator(mode="after")
    def _preformatted_is_plain(self) -> Self:
        plain = all(isinstance(span, TextSpan | LinkSpan) for span in self.elements)
        if self.type == "rich_text_preformatted" and not plain:
            raise ValueError("preformatted text holds only text and links")
        return self


class BlockShape(BlockKitModel):
    block_id: Identifier | None = None


class Section(BlockShape):
    type: Literal["section"]
    text: Annotated[TextObject, at_most(3000)] | None = None
    fields: Annotated[
        list[Annotated[TextObject, at_most(2000)]], Field(min_length=1, max_length=10)
    ] = []

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.text and not self.fields:
            raise ValueError("must have text or fields")
        return self


class ContextBlock(BlockShape):
    type: Literal["context"]
    elements: Annotated[
        list[Annotated[TextObject, at_most(3000)]], Field(min_length=1, max_length=10)
    ]


class Header(BlockShape):
    type: Literal["header"]
    text: Annotated[PlainText, at_most(150)]


class DividerBlock(BlockShape):
    type: Literal["divider"]


class Actions(BlockShape):
    type: Literal["actions"]
    elements: Annotated[list[ButtonElement], Field(min_length=1, max_length=25)]

    @model_validator(mode="after")
    def _buttons_differ(self) -> Self:
        require_unique("action_id", (button.action_id for button in self.elements))
        return self


class RichText(BlockShape):
    type: Literal["rich_text"]
    elements: Annotated[list[RichPart], Field(min_length=1)]


Block = Annotated[
    Section | ContextBlock | Header | DividerBlock | Actions | RichText, Field(discriminator="type")
]


def _blocks_differ(blocks: list[Block]) -> list[Block]:
    require_unique("block_id", (block.block_id for block in blocks))
    return blocks


_BLOCKS: TypeAdapter[list[Block]] = TypeAdapter(
    Annotated[list[Block], Field(max_length=MAX_BLOCKS), AfterValidator(_blocks_differ)]
)


def parse_blocks(blocks: object) -> list[Block]:
    try:
        return _BLOCKS.validate_python(blocks)
    except ValidationError as error:
        raise invalid("invalid_blocks", error) from None


def invalid(code: str, error: ValidationError) -> Refusal:
    messages = [
        f"[ERROR] {problem['msg']} [/{'/'.join(map(str, problem['loc']))}]"
        for problem in error.errors()
    ]
    return Refusal(code, response_metadata={"messages": messages})


def buttons_of(block: BlockShape) -> list[ButtonElement]:
    return block.elements if isinstance(block, Actions) else []
