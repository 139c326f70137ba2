"""Whom a message notifies, and whether it holds a link. In doubt, it is taken to do so."""

import re
from collections.abc import Iterator

from treadle_bot.demo.slack_server.content import blocks as kit
from treadle_bot.demo.slack_server.content.markup import BARE_LINK, BROADCASTS
from treadle_bot.demo.slack_server.protocol import USER_NAMES

_MENTION = re.compile(rf"<(?:@(\w+)|!({'|'.join(BROADCASTS)})|!subteam\^(\w+))(?:\|[^<>]*)?>")
_BARE_MENTION = re.compile(r"(?<![\w<])@(\w+)")
_BARE_NAMES = {name.lower(): user for user, name in USER_NAMES.items()} | {
    name: name for name in BROADCASTS
}
_MARKED_LINK = re.compile(r"<https?://[^<>]+>")


def pings(text: str, blocks: list[kit.Block], *, link_names: bool) -> list[str]:
    found = list(_mentions(text, bare=link_names))
    for piece in _pieces(blocks):
        match piece:
            case kit.Mrkdwn():
                found.extend(_mentions(piece.text, bare=not piece.verbatim))
            case kit.UserSpan():
                found.append(piece.user_id)
    return list(dict.fromkeys(found))


def has_link(text: str, blocks: list[kit.Block]) -> bool:
    return _links(text, bare=True) or any(
        isinstance(piece, kit.LinkSpan)
        or (isinstance(piece, kit.Mrkdwn) and _links(piece.text, bare=not piece.verbatim))
        for piece in _pieces(blocks)
    )


def _mentions(text: str, *, bare: bool) -> Iterator[str]:
    yield from ("".join(groups) for groups in _MENTION.findall(text))
    if bare:
        names = (name.lower() for name in _BARE_MENTION.findall(text))
        yield from (_BARE_NAMES[name] for name in names if name in _BARE_NAMES)


def _links(text: str, *, bare: bool) -> bool:
    if _MARKED_LINK.search(text):
        return True
    return bare and any(link.lastgroup != "email" for link in BARE_LINK.finditer(text))


def _pieces(blocks: list[kit.Block]) -> Iterator[kit.TextObject | kit.RichSpan | None]:
    for block in blocks:
        match block:
            case kit.Section():
                yield block.text
                yield from block.fields
            case kit.ContextBlock():
                yield from block.elements
            case kit.RichText():
                for part in block.elements:
                    yield from part.elements
