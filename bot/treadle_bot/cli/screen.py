"""Draws views in a terminal."""

import json
import sys
from typing import assert_never

from pydantic import JsonValue
from rich.console import Console, Group, RenderableType
from rich.text import Text

from treadle_bot.views.parts import (
    Aside,
    Buttons,
    Code,
    Divider,
    Facts,
    Heading,
    Line,
    Link,
    Listing,
    Part,
    Person,
    Quote,
    Span,
    Strong,
    View,
    marked_up,
)
from treadle_core.masking import Masker
from treadle_core.sandbox.transcript import plain

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class Screen:
    """Results go to standard output. Progress and complaints go to standard error."""

    def __init__(self, *, as_json: bool) -> None:
        self.as_json = as_json
        self.mask = Masker()
        self.out = Console(soft_wrap=True)
        self.err = Console(soft_wrap=True, stderr=True)

    def result(self, view: View, data: JsonValue) -> None:
        if self.as_json:
            print(json.dumps(data))
        elif len(view.parts) == 1 and isinstance(listing := view.parts[0], Listing):
            self._whole(listing)
        else:
            self.out.print(self.draw(*view.parts))

    def remark(self, text: str) -> None:
        self.err.print(self._part(marked_up(text)))

    def refuse(self, text: str) -> None:
        self.remark(text)
        if self.as_json:
            print(json.dumps({"error": self.mask(text)}))

    def draw(self, *parts: Part, hints: bool = True) -> RenderableType:
        shown = [part for part in parts if hints or not isinstance(part, Buttons)]
        return Group(*map(self._part, shown))

    def _whole(self, listing: Listing) -> None:
        """Untouched when piped, so that `treadle diff ID | git apply` works."""
        if not self.out.is_terminal:
            sys.stdout.write(listing.text if listing.text.endswith("\n") else f"{listing.text}\n")
            return
        styles = _DIFF_STYLES if listing.file_name.endswith(".diff") else {}
        for line in listing.text.rstrip("\n").split("\n"):
            self.out.print(self._text(line, styles.get(line[:1], "")))

    def _part(self, part: Part) -> Text:
        match part:
            case Line(spans=spans):
                return self._spans(spans)
            case Divider():
                return Text()
            case Heading(text=text):
                return self._text(text, "bold")
            case Aside(spans=spans):
                return Text(" · ", "dim").join(map(self._span, spans))
            case Quote(text=text) | Listing(text=text):
                return self._text("\n".join(f"  │ {line}" for line in text.rstrip().split("\n")))
            case Facts(rows=rows):
                lines = (
                    self._spans((f"  {label:14}", *line.spans)) for label, line in rows.items()
                )
                return Text("\n").join(lines)
            case Buttons(buttons=buttons):
                hints = (f"{button.label}: treadle {button.command}" for button in buttons)
                return self._text("\n".join(hints), "dim")
            case _:
                assert_never(part)

    def _spans(self, spans: tuple[Span, ...]) -> Text:
        return Text().join(map(self._span, spans))

    def _span(self, span: Span) -> Text:
        match span:
            case Link(url=url):
                return self._text(url, "underline")
            case Strong(text=text):
                return self._text(text, "bold")
            case Code(text=text):
                return self._text(text, "cyan")
            case Person(id=text) | str(text):
                return self._text(text)
            case _:
                assert_never(span)

    def _text(self, text: str, style: str = "") -> Text:
        return Text(self.mask(plain(text)), style)
