"""Reads mrkdwn, Slack's dialect of Markdown."""

import re
from collections.abc import Iterator
from itertools import groupby
from xml.sax.saxutils import unescape

from treadle_bot.demo.slack_server.protocol import user_name
from .markup import with_glyphs
from .node import Kind, Node

_FENCE = re.compile(r"\n?```\n?(.+?)\n?```\n?", re.DOTALL)
_QUOTE = re.compile(r"^(?:>|&gt;) ?")
_REFERENCE = re.compile(r"<((?:[@#!]|https?://|mailto:)[^<>\n]+)>")
# An atomic group, since Python before 3.11.5 gets a possessive repeat of a group wrong.
_INLINE = re.compile(
    rf"{_REFERENCE.pattern}|`(?P<code>[^`\n]+)`"
    r"|(?<!\w)(?P<mark>[*_~])(?P<marked>(?!\s)(?>(?:(?!(?P=mark)(?!\w)).){1,3000}))"
    r"(?<!\s)(?P=mark)"
)
_MARKS: dict[str, Kind] = {"*": "bold", "_": "italic", "~": "strike"}


def read_mrkdwn(text: str) -> Node:
    parts: list[Node] = []
    for index, piece in enumerate(_FENCE.split(text)):
        if index % 2:
            parts.append(Node("pre", children=_literal(piece)))
        elif piece:
            parts.extend(_paragraphs(piece))
    return Node("group", children=tuple(parts))


def as_typed(text: str) -> str:
    """Without markup and entities, but with its marks: what a person edits."""
    return "".join(node.text for node in _literal(text))


def _paragraphs(text: str) -> Iterator[Node]:
    for quoted, lines in groupby(text.split("\n"), lambda line: bool(_QUOTE.match(line))):
        body = "\n".join(_QUOTE.sub("", line) for line in lines)
        yield Node("quote" if quoted else "paragraph", children=tuple(_inline(body, _MARKS)))


def _inline(text: str, marks: dict[str, Kind]) -> Iterator[Node]:
    position = 0
    for match in _INLINE.finditer(text):
        yield _prose(text[position : match.start()])
        yield _span(match, marks)
        position = match.end()
    yield _prose(text[position:])


def _span(match: re.Match[str], marks: dict[str, Kind]) -> Node:
    if match[1]:
        return _reference(match[1])
    if match["code"]:
        return Node("code", children=_literal(match["code"]))
    if match["mark"] not in marks:
        return _prose(match[0])
    others = {mark: kind for mark, kind in marks.items() if mark != match["mark"]}
    return Node(marks[match["mark"]], children=tuple(_inline(match["marked"], others)))


def _prose(text: str) -> Node:
    return Node("text", with_glyphs(unescape(text)))


def _literal(text: str) -> tuple[Node, ...]:
    return tuple(
        _reference(piece) if index % 2 else Node("text", unescape(piece))
        for index, piece in enumerate(_REFERENCE.split(text))
    )


def _reference(inside: str) -> Node:
    target, _, label = unescape(inside).partition("|")
    sign, name = target[:1], target[1:]
    match sign:
        case "@":
            return Node("mention", f"@{user_name(name)}")
        case "#":
            return Node("channel", f"#{label or name}", target=name)
        case "!" if name.startswith("date^"):
            return Node("text", label)
        case "!":
            return Node("mention", label or f"@{name}")
        case _:
            return Node("link", label or target, target=target)
