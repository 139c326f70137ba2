"""Lays blocks out as a tree of nodes."""

from collections.abc import Iterable
from typing import assert_never

from treadle_bot.demo.slack_server.protocol import user_name
from . import blocks as kit
from .markup import glyph, with_glyphs
from .mrkdwn import read_mrkdwn
from .node import Action, ConfirmDialog, Kind, Node

_RICH_PARTS: dict[str, Kind] = {
    "rich_text_section": "paragraph",
    "rich_text_preformatted": "pre",
    "rich_text_quote": "quote",
}
_STYLES: tuple[Kind, ...] = ("code", "bold")


def lay_out(text: str, blocks: list[kit.Block]) -> Node:
    return _parent("group", map(_block, blocks)) if blocks else read_mrkdwn(text)


def label(text: kit.PlainText | None) -> str:
    return _text(text).shown if text else ""


def _parent(kind: Kind, children: Iterable[Node | None]) -> Node:
    return Node(kind, children=tuple(filter(None, children)))


def _block(block: kit.Block) -> Node:
    match block:
        case kit.Section():
            return _section(block)
        case kit.ContextBlock():
            return _parent("context", map(_text, block.elements))
        case kit.Header():
            return Node("header", label(block.text))
        case kit.DividerBlock():
            return Node("divider")
        case kit.Actions():
            return _parent("actions", map(_button, block.elements))
        case kit.RichText():
            return _parent("group", map(_rich_part, block.elements))
        case _:
            assert_never(block)


def _section(section: kit.Section) -> Node:
    text = _text(section.text) if section.text else None
    fields = _parent("fields", map(_text, section.fields)) if section.fields else None
    return _parent("group", [text, fields])


def _text(text: kit.TextObject) -> Node:
    if isinstance(text, kit.Mrkdwn):
        return read_mrkdwn(text.text)
    return Node("paragraph", with_glyphs(text.text) if text.emoji else text.text)


def _button(button: kit.ButtonElement) -> Node:
    question = _question(button.confirm) if button.confirm else None
    action = Action(button.action_id, button.value, button.style, question)
    return Node("button", label(button.text), action=action)


def _question(confirm: kit.Confirm) -> ConfirmDialog:
    parts: list[kit.TextObject] = [confirm.title, confirm.text, confirm.confirm, confirm.deny]
    return ConfirmDialog(*(_text(part).shown for part in parts))


def _rich_part(part: kit.RichPart) -> Node:
    return _parent(_RICH_PARTS[part.type], map(_span, part.elements))


def _span(span: kit.RichSpan) -> Node:
    match span:
        case kit.TextSpan():
            return _styled(Node("text", span.text), span.style)
        case kit.UserSpan():
            return _styled(Node("mention", f"@{user_name(span.user_id)}"), span.style)
        case kit.LinkSpan():
            return _styled(Node("link", span.text or span.url, target=span.url), span.style)
        case kit.EmojiSpan():
            return Node("text", glyph(span.name))
        case _:
            assert_never(span)


def _styled(node: Node, style: kit.Style) -> Node:
    for kind in _STYLES:
        if getattr(style, kind):
            node = Node(kind, children=(node,))
    return node
