"""Modals, their inputs and the Home tab, with Slack's limits."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, model_validator

from treadle_bot.demo.slack_server.protocol import Json
from . import blocks as kit
from .blocks import BlockKitModel, PlainText, at_most

MAX_BLOCKS = 100
MAX_INPUT = 3000


class InputElement(BlockKitModel):
    action_id: kit.Identifier | None = None
    placeholder: Annotated[PlainText, at_most(150)] | None = None


class TextInput(InputElement):
    type: Literal["plain_text_input"]
    multiline: bool = False
    initial_value: Annotated[str, Field(max_length=MAX_INPUT)] = ""
    max_length: Annotated[int, Field(ge=1, le=MAX_INPUT)] = MAX_INPUT

    @property
    def initial(self) -> str:
        return self.initial_value

    def problem(self, value: str) -> str | None:
        if len(value) > self.max_length:
            return f"Enter at most {self.max_length} characters."
        return "Enter a single line." if "\n" in value and not self.multiline else None

    def state(self, value: str) -> Json:
        return {"type": self.type, "value": value or None}


class SelectOption(BlockKitModel):
    text: Annotated[PlainText, at_most(75)]
    value: Annotated[kit.Filled, Field(max_length=150)]


class Select(InputElement):
    type: Literal["static_select"]
    options: Annotated[list[SelectOption], Field(min_length=1, max_length=100)]
    initial_option: SelectOption | None = None

    @model_validator(mode="after")
    def _starts_on_an_option(self) -> Self:
        if self.initial_option and self.initial_option not in self.options:
            raise ValueError("initial_option must be exactly one of the options")
        return self

    @property
    def initial(self) -> str:
        return self.initial_option.value if self.initial_option else ""

    def problem(self, value: str) -> str | None:
        return None if self._option(value) else "Choose one of the options."

    def state(self, value: str) -> Json:
        option = self._option(value)
        chosen = option.model_dump(exclude_none=True) if option else None
        return {"type": self.type, "selected_option": chosen}

    def _option(self, value: str) -> SelectOption | None:
        return next((option for option in self.options if option.value == value), None)


class Input(kit.BlockShape):
    type: Literal["input"]
    label: Annotated[PlainText, at_most(2000)]
    hint: Annotated[PlainText, at_most(2000)] | None = None
    optional: bool = False
    element: Annotated[TextInput | Select, Field(discriminator="type")]

    def problem(self, value: str) -> str | None:
        """Why Slack's client would not submit this value."""
        if value.strip():
            return self.element.problem(value)
        return None if self.optional else "Please complete this required field."


ModalBlock = Annotated[kit.Block | Input, Field(discriminator="type")]


class Surface(BlockKitModel):
    callback_id: Annotated[str, Field(max_length=255)] = ""
    private_metadata: Annotated[str, Field(max_length=3000)] = ""


class HomeView(Surface):
    type: Literal["home"]
    blocks: Annotated[list[kit.Block], Field(max_length=MAX_BLOCKS)]


class Modal(Surface):
    type: Literal["modal"]
    title: Annotated[PlainText, at_most(24)]
    submit: Annotated[PlainText, at_most(24)] | None = None
    blocks: Annotated[list[ModalBlock], Field(max_length=MAX_BLOCKS)]

    @model_validator(mode="after")
    def _inputs_can_be_used(self) -> Self:
        if not self.submit and any(isinstance(block, Input) for block in self.blocks):
            raise ValueError("must define submit to use an input block")
        return self


def _blocks_differ(view: HomeView | Modal) -> HomeView | Modal:
    kit.require_unique("block_id", (block.block_id for block in view.blocks))
    return view


_VIEW: TypeAdapter[HomeView | Modal] = TypeAdapter(
    Annotated[HomeView | Modal, Field(discriminator="type"), AfterValidator(_blocks_differ)]
)


def parse_view(view: object) -> HomeView | Modal:
    try:
        return _VIEW.validate_python(view)
    except ValidationError as error:
        raise kit.invalid("invalid_arguments", error) from None
