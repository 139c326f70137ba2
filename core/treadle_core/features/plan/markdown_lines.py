"""Markdown as lines. People indent too loosely for CommonMark, which would misplace their text."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_PIECE = re.compile(
    r"""(?msx) (?P<margin>[ \t>]*+) (?:
        (?P<mark>`{3,}+|~{3,}+) [^`\n]* \n (?P<code>.*?)
        (?: ^[ \t>]* (?P<end>(?P=mark)) [`~]* [ \t]*$ | \Z )
      | <!-- (?P<comment>.*?) (?: (?P<comment_end>-->) | \Z )
      | (?P<text>[^\n]*)
    ) \n?"""
)
_FENCE_AFTER_A_COLON = re.compile(r"(?m)^([ \t>]*+)([^`\n]+:[*_ ]*)(`{3,}\w*) *$")
_COMMENT = re.compile(r"""(`[^`]*`|'[^']*'|"[^"]*")|<!--.{0,1000}?-->""")
_FIXED_SPACE = re.compile(r"[^\S\n\t]")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")


class Line(NamedTuple):
    """A code fence counts as one. A comment is left out, unless it is never closed."""

    indent: int
    text: str
    follows_a_blank: bool
    is_code: bool = False
    # What a fence or a comment has swallowed for want of its closing mark.
    swallowed: tuple[str, ...] = ()


def lines_of(markdown: str) -> Iterator[Line]:
    plain = _FIXED_SPACE.sub(" ", re.sub(r"\r\n?", "\n", _INVISIBLE.sub("", markdown)))
    is_after_a_blank = False
    for piece in _PIECE.finditer(_FENCE_AFTER_A_COLON.sub(r"\1\2\n\1\3", plain)):
        line = Line(_width(piece["margin"]), "", is_after_a_blank)
        if piece["mark"]:
            yield _fence(line, piece)
        elif piece["comment"] and not piece["comment_end"]:
            yield line._replace(swallowed=(*piece["comment"].split("\n"),))
        elif text := _COMMENT.sub(r"\1", piece["text"] or "").strip():
            yield line._replace(text=text)
        is_after_a_blank = piece["text"] == "" and piece.string.endswith("\n", 0, piece.start())


def _fence(line: Line, piece: re.Match[str]) -> Line:
    rows = piece["code"].split("\n")
    outside = (row for row in rows if not piece["end"] or _width(row) < line.indent)
    quote = re.compile(rf"^([ \t]*>){{{piece['margin'].count('>')}}}")
    code = textwrap.dedent("\n".join(quote.sub("", row) for row in rows))
    return line._replace(text=code, is_code=True, swallowed=(*outside,))


def _width(row: str) -> int:
    return len(row[: len(row) - len(row.lstrip(" \t>"))].expandtabs(4))
