"""The parts that a view is made of. Text in them is only ever text, never markup."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from treadle_core.text import head, tail

# Longer than this, text goes along as a file and only its start or end is shown.
INLINE_CHARACTERS, INLINE_LINES = 1_500, 25
EXCERPT_CHARACTERS, EXCERPT_LINES = 700, 10
_A_WHOLE_MESSAGE = 2_800
_CELLS = 10
# Test runners draw lines that are wider than a thread.
_RULER = re.compile(r"(?m)^(={40}|-{40})[=-]+$")


@dataclass(frozen=True)
class Strong:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Person:
    id: str


@dataclass(frozen=True)
class Link:
    """Only for an address that Treadle has from a service it trusts."""

    url: str
    text: str


Span = str | Strong | Code | Person | Link


class Line:
    def __init__(self, *spans: Span) -> None:
        self.spans = tuple(span for span in spans if span)


@dataclass(frozen=True)
class Aside:
    """Small print."""

    spans: tuple[str | Person, ...]
    # It is taken off a post once that has been decided on.
    goes_with_the_buttons: bool = False


@dataclass(frozen=True)
class Divider:
    pass


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Quote:
    text: str


@dataclass(frozen=True)
class Listing:
    """Text in a fixed width, such as a program's output."""

    text: str
    file_name: str
    # The part of a long one that is shown.
    keep: Literal["start", "end", "none"] = "start"
    # Somebody has asked for just this, so it may fill a message.
    is_asked_for: bool = False

    @property
    def excerpt(self) -> str:
        text = _RULER.sub(r"\1", self.text.strip("\n"))
        if self.keep == "none":
            return ""
        if not self.is_long:
            return text
        if self.keep == "start":
            return head("\n".join([*text.split("\n")[:EXCERPT_LINES], "…"]), EXCERPT_CHARACTERS)
        return tail("\n".join(["…", *text.split("\n")[-EXCERPT_LINES:]]), EXCERPT_CHARACTERS)

    @property
    def is_long(self) -> bool:
        if self.is_asked_for:
            return len(self.text) > _A_WHOLE_MESSAGE
        is_large = len(self.text) > INLINE_CHARACTERS or self.text.count("\n") > INLINE_LINES
        return is_large or self.keep == "none"


@dataclass(frozen=True)
class Facts:
    rows: dict[str, Line]


@dataclass(frozen=True)
class Button:
    label: str
    # Pressing it is the same as typing this.
    command: str
    style: Literal["primary", "danger"] | None = None
    # The loop's turn when the button was drawn, where a later press must not count.
    seen: int | None = None
    # A reply in the thread that the press passes on to the loop, by its timestamp.
    reply: str | None = None

    @property
    def verb(self) -> str:
        return self.command.split()[0]


@dataclass(frozen=True)
class Buttons:
    buttons: tuple[Button, ...]
    # They only show things, and so are not used up by a decision.
    are_lasting: bool = False


@dataclass(frozen=True)
class Series:
    label: str
    # Dots for what counts, crosses for what does not, and bands for what has no value.
    style: Literal["dots", "crosses", "bands", "steps", "level", "bars"]
    points: tuple[tuple[int, float], ...]


@dataclass(frozen=True)
class Chart:
    """It goes along as a picture, so the text beside it must say all that matters."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    file_name: str
    # Names for the places along the x axis, from 0.
    x_names: tuple[str, ...] = ()


Part = Divider | Heading | Line | Aside | Quote | Listing | Facts | Buttons


@dataclass(frozen=True)
class View:
    # For notifications. It holds Treadle's own words only.
    summary: str
    parts: tuple[Part, ...]
    files: tuple[Path, ...] = ()
    alert: Person | None = None
    chart: Chart | None = None
    # Its buttons stay after a press, because it is a list or is drawn again anyway.
    keeps_buttons: bool = False


def sentence(text: str, *buttons: Button) -> View:
    """A short answer in which `backticks` mark what one could type."""
    return View("A reply from Treadle", (marked_up(text), *([Buttons(buttons)] if buttons else [])))


def marked_up(text: str) -> Line:
    pieces = text.split("`") if text.count("`") % 2 == 0 else [text]
    return Line(
        *(Code(piece) if place % 2 and piece else piece for place, piece in enumerate(pieces))
    )


def bar(done: int, of: int) -> Line:
    filled = _CELLS if done >= of else min(_CELLS - 1, -(-_CELLS * done // of))
    return Line(Code("█" * filled + "░" * (_CELLS - filled)), f" {done} of {of}")
