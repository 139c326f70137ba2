"""An agent's Markdown as parts of a view. Only its layout carries over, so it cannot ping."""

import re
from collections.abc import Iterator
from itertools import count
from typing import TYPE_CHECKING

from .parts import Aside, Code, Line, Listing, Part, Quote, Span, Strong

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

# Slack refuses a message that is much longer.
SHOWN_CHARACTERS, SHOWN_LINES = 6_000, 120
_BOXES = {"[ ] ": "☐", "[x] ": "☑"}
_PIECES = re.compile(r"(?s).{1,2000}")


def prose(markdown: str, file_name: str, most: int = SHOWN_CHARACTERS) -> Iterator[Part]:
    """What does not fit goes along as a file."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    lines = markdown[:most].split("\n")[:SHOWN_LINES]
    shown = "\n".join(lines)
    parser = MarkdownIt("commonmark", {"html": False}).enable("table")
    blocks, names = SyntaxTreeNode(parser.parse(shown)).children, count(1)
    for place, block in enumerate(blocks):
        is_after_text = place and blocks[place - 1].type not in ("heading", "fence", "table")
        gap = "\n" if is_after_text and block.type in ("paragraph", "heading") else ""
        source = lines[slice(*block.map or (0, 0))]
        if block.type == "table" and _has_spare_cells(source):
            yield Listing("\n".join(source), f"{next(names)}-{file_name}")
            continue
        for part in _block(block, gap):
            yield (
                Listing(part.text, f"{next(names)}-{file_name}")
                if isinstance(part, Listing)
                else part
            )
    if len(shown) < len(markdown):
        yield Aside(("It goes on in the file below.",))
        yield Listing(markdown, file_name, keep="none")


def _block(node: "SyntaxTreeNode", start: str) -> Iterator[Part]:
    match node.type:
        case "paragraph" | "heading":
            yield Line(start, *_spans(node, is_strong=node.type == "heading"))
        case "fence" | "code_block":
            yield Listing(node.content, "")
        case "table":
            yield Listing(_aligned([row for part in node.children for row in part.children]), "")
        case "blockquote":
            yield Quote("\n".join(map(_text, node.children))[:2_000])
        case "bullet_list" | "ordered_list":
            is_numbered = len({item.info for item in node.children}) > 1
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                indent = " " * (2 * node.level)
                mark = (
                    f"{item.info if is_numbered else number}. "
                    if node.type == "ordered_list"
                    else "• "
                )
                for inner in item.children:
                    yield from _block(inner, indent + mark)
                    mark = "   "


def _has_spare_cells(rows: list[str]) -> bool:
    """The parser drops those that have no heading, as after the `|` in `a | b`."""
    cells = [len(re.split(r"(?<!\\)\|", row.strip().strip("|"))) for row in rows]
    return max(cells) > cells[0]


def _aligned(rows: list["SyntaxTreeNode"]) -> str:
    table = [[_text(cell) for cell in row.children] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["─" * width for width in widths])
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def _spans(node: "SyntaxTreeNode", *, is_strong: bool) -> Iterator[Span]:
    match node.type:
        case "text":
            pieces = _PIECES.findall(_with_a_box(node))
            yield from map(Strong, pieces) if is_strong else pieces
        case "strong" | "em" if _is_part_of_a_word(node):
            yield _text(node)
        case "code_inline":
            yield Code(node.content)
        case "softbreak" | "hardbreak":
            yield "\n"
        case _:
            for inner in node.children:
                yield from _spans(inner, is_strong=is_strong or node.type == "strong")
            if address := _address(node):
                yield address


def _address(node: "SyntaxTreeNode") -> str:
    """A link's is shown, so that no label can disguise it."""
    address = node.attrs.get("href") if node.type == "link" else None
    return f" ({address})" if address and address != _inner_text(node) else ""


def _with_a_box(text: "SyntaxTreeNode") -> str:
    """In the place of the brackets of a task list's item."""
    box = None if text.previous_sibling else _BOXES.get(text.content[:4].lower())
    return f"{box} {text.content[4:]}" if box else text.content


def _is_part_of_a_word(node: "SyntaxTreeNode") -> bool:
    """As in `__init__`, `2*3*4` or `src/*/tests/*.py`."""
    before = node.previous_sibling.content[-1:] if node.previous_sibling else ""
    is_joined = before.isalnum() or before in ("/", ".", ")", "]")
    return is_joined or (node.markup == "__" and _inner_text(node).isidentifier())


def _text(node: "SyntaxTreeNode") -> str:
    mark = node.markup if node.type in ("strong", "em") and _is_part_of_a_word(node) else ""
    return f"{mark}{_inner_text(node)}{mark}{_address(node)}"


def _inner_text(node: "SyntaxTreeNode") -> str:
    if node.type in ("softbreak", "hardbreak"):
        return " "
    return "".join(map(_text, node.children)) if node.children else node.content
