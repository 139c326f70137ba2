"""Finds the passages of a goal that an operator has written, to the letter."""

import re
from difflib import SequenceMatcher

# A code fence, or a sentence with any indentation before it.
_PIECE = re.compile(r"(?ms)^[ \t]*```.*?^[ \t]*```+|(?:^[ \t]*)?\S[^\n]*?(?:[.!?](?=\s)|$)")


def own_passages(old: str, own: tuple[str, ...], edited: str) -> tuple[str, ...]:
    """All of `edited` but what was drafted, which is all of `old` but `own`."""
    for passage in own:
        old = old.replace(passage, "\n", 1)
    pieces = [*_PIECE.finditer(edited)]
    drafted = [one.strip() for one in _PIECE.findall(old)]
    matcher = SequenceMatcher(None, drafted, [one[0].strip() for one in pieces], autojunk=False)
    return tuple(
        edited[pieces[start].start() : pieces[end - 1].end()].rstrip()
        for change, _, _, start, end in matcher.get_opcodes()
        if change in ("insert", "replace")
    )
