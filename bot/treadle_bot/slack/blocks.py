"""Draws a view as Block Kit, and makes the files that go along with it.

Text from people and programs goes into rich text and plain text only. Slack reads no markup in
either, so nothing there can ping, link or break a block.
"""

import base64
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from types import MappingProxyType
from typing import assert_never
from xml.sax.saxutils import escape

from treadle_bot.views.parts import (
    Aside,
    Button,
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
)
from treadle_core.frozen import Frozen
from treadle_core.masking import Masker
from treadle_core.text import head
from .web import Json

MAX_VALUE_CHARACTERS = 2_000
MAX_FILES = 10
# Buttons in a block whose id starts with this are used up by one click. A card redraws its own.
SINGLE_USE = "one_press"
# These give way to a record of the decision, wherever that is made.
DECISION = "decision"
_LASTING = "lasting"
_HINT = "hint"
NO_UNFURL = {"unfurl_links": False, "unfurl_media": False}
_USER_ID = re.compile("[UW][A-Z0-9_]{2,}")
_MAX_TEXT = 2_900


class ButtonPayload(Frozen):
    """What a button carries, packed so that Slack's own encoding cannot change it."""

    command: str
    seen: int | None = None
    reply: str | None = None

    def packed(self) -> str:
        return base64.urlsafe_b64encode(zlib.compress(self.model_dump_json().encode())).decode()

    @classmethod
    def unpack(cls, value: str) -> "ButtonPayload":
        return cls.model_validate_json(zlib.decompress(base64.urlsafe_b64decode(value)))


class Drawing:
    def __init__(self, mask: Masker, names: Mapping[str, str] = MappingProxyType({})) -> None:
        """People with a name here are named, and not mentioned."""
        self._mask = mask
        self._names = names

    def message(self, view: View, use: str = SINGLE_USE) -> Json:
        text, blocks = escape(view.summary), list(self.blocks(list(view.parts)))
        if view.alert and _USER_ID.fullmatch(view.alert.id) and isinstance(view.parts[0], Line):
            mention = [{"type": "user", "user_id": view.alert.id}, {"type": "text", "text": " "}]
            blocks[0]["elements"][0]["elements"][:0] = mention
            text = f"<@{view.alert.id}> {text}"
        for place, block in enumerate(blocks):
            if block["type"] == "actions":
                is_lasting = view.keeps_buttons or "block_id" in block
                block["block_id"] = f"{_LASTING if is_lasting else use}_{place}"
        return {"text": text, "blocks": blocks}

    def blocks(self, parts: list[Part]) -> Iterator[Json]:
        for is_rich, group in groupby(parts, lambda part: isinstance(part, Line | Quote | Listing)):
            drawn = [element for part in group if (element := self._part(part))]
            yield from [{"type": "rich_text", "elements": drawn}] if is_rich and drawn else drawn

    def _part(self, part: Part) -> Json | None:
        match part:
            case Line(spans=spans):
                return self._rich("section", *spans)
            case Divider():
                return {"type": "divider"}
            case Heading(text=text):
                return {"type": "header", "text": self._plain(text, 150)}
            case Quote(text=text):
                return self._rich("quote", text)
            case Listing():
                excerpt = replace(part, text=self._mask(part.text)).excerpt
                return self._rich("preformatted", excerpt)
            case Aside(spans=spans):
                small = {"type": "context", "elements": [self._small(span) for span in spans]}
                return {**small, "block_id": _HINT} if part.goes_with_the_buttons else small
            case Facts(rows=rows):
                return {"type": "section", "fields": [_field(*row) for row in rows.items()]}
            case Buttons(buttons=buttons, are_lasting=are_lasting):
                block = self._actions(buttons)
                return {**block, "block_id": _LASTING} if block and are_lasting else block
            case _:
                assert_never(part)

    def _rich(self, kind: str, *spans: Span) -> Json | None:
        elements = [element for span in spans if (element := self._span(span)).get("text") != ""]
        return {"type": f"rich_text_{kind}", "elements": elements} if elements else None

    def _span(self, span: Span) -> Json:
        match span:
            case Person(id=user) if user in self._names:
                return self._span(f"@{self._names[user]}")
            case Person(id=user) if _USER_ID.fullmatch(user):
                return {"type": "user", "user_id": user}
            case Person(id=text) | str(text):
                return {"type": "text", "text": self._text(text)}
            case Link(url=url, text=text):
                return {"type": "link", "url": url, "text": self._text(text)}
            case Strong(text=text):
                return {"type": "text", "text": self._text(text), "style": {"bold": True}}
            case Code(text=text):
                return {"type": "text", "text": self._text(text), "style": {"code": True}}
            case _:
                assert_never(span)

    def _small(self, span: str | Person) -> Json:
        if isinstance(span, Person) and span.id in self._names:
            return self._plain(f"@{self._names[span.id]}")
        if isinstance(span, Person) and _USER_ID.fullmatch(span.id):
            return {"type": "mrkdwn", "text": f"<@{span.id}>", "verbatim": True}
        return self._plain(span.id if isinstance(span, Person) else span)

    def _actions(self, buttons: tuple[Button, ...]) -> Json | None:
        drawn = [self._button(button) for button in buttons]
        for place, button in enumerate(drawn):
            if repeats := sum(earlier.verb == buttons[place].verb for earlier in buttons[:place]):
                button["action_id"] += f"_{repeats + 1}"
        fitting = [button for button in drawn if len(button["value"]) <= MAX_VALUE_CHARACTERS]
        return {"type": "actions", "elements": fitting} if fitting else None

    def _button(self, button: Button) -> Json:
        return {
            "type": "button",
            "text": self._plain(button.label, 75),
            "action_id": button.verb,
            "value": ButtonPayload(
                command=self._mask(button.command), seen=button.seen, reply=button.reply
            ).packed(),
            **({"style": button.style} if button.style else {}),
        }

    def _plain(self, text: str, limit: int = _MAX_TEXT) -> Json:
        return {"type": "plain_text", "text": self._text(text, limit), "emoji": False}

    def _text(self, text: str, limit: int = _MAX_TEXT) -> str:
        return head(self._mask(text), limit)


def _field(label: str, value: Line) -> Json:
    """Facts are Treadle's own figures, so they may use markup."""
    spans = (f"`{span.text}`" if isinstance(span, Code) else str(span) for span in value.spans)
    return {"type": "mrkdwn", "text": escape(f"*{label}*\n{''.join(spans)}"), "verbatim": True}


def attachments(view: View, mask: Masker) -> list[tuple[str, bytes]]:
    long = [part for part in view.parts if isinstance(part, Listing) and part.is_long]
    texts = [(part.file_name, mask(part.text).encode()) for part in long]
    made = [(path.name, path.read_bytes()) for path in view.files if path.is_file()]
    if view.chart:
        # Imported here, because it is slow and large, and most posts have no chart.
        from .charts import as_png

        made.insert(0, (view.chart.file_name, as_png(view.chart)))
    # Slack refuses an empty file.
    return [(name, content) for name, content in [*made, *texts] if content][:MAX_FILES]


def with_a_record(blocks: Iterable[Json], block_id: str, record: Json) -> list[Json]:
    """In the place of the buttons whose block's id starts so."""
    return [
        record if one.get("block_id", "").startswith(block_id) else one
        for one in blocks
        if one.get("block_id") != _HINT
    ]
