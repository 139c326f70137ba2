"""Shortens text, straightens what people type, and finds the name that they meant."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from treadle_core.errors import Refused


def head(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def tail(text: str, limit: int) -> str:
    return text if len(text) <= limit else "…" + text[-(limit - 1) :]


def one_line(text: str, limit: int) -> str:
    return head(" ".join(text.split()), limit)


_PHONE_DASH = re.compile(r"(?<!\S)[—–](?=\w)")
_IN_A_COMMAND = re.compile(
    r"""(?s)(?P<data>'[^']*'|"(?:\\.|[^"\\])*")|\\['"]|“[^“”]*”|(?<!\S)[—–]\w|[“”„‘’\xa0]"""
)
_TYPEWRITER = str.maketrans("“”„‘’\u00a0", '"""\'\' ')


def straighten(text: str) -> str:
    """Undo the curly quotes and fixed spaces that phones and editors put in."""
    return text.translate(_TYPEWRITER)


def as_in_a_shell(command: str) -> str:
    """Also undo the dash that a phone makes of two hyphens. Text in straight quotes is data."""

    def mended(found: re.Match[str]) -> str:
        return found["data"] or _PHONE_DASH.sub("--", straighten(found[0]))

    return _IN_A_COMMAND.sub(mended, command)


def nearest(word: str, known: list[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), known, n=1, cutoff=0.5)), None)


def named(typed: str, names: Iterable[str], kind: str) -> str:
    """The name that was meant, in whatever letter case it was typed."""
    known = {name.lower(): name for name in names}
    if found := known.get(typed.lower()):
        return found
    guess = nearest(typed, list(known))
    hint = f"Did you mean “{known[guess]}”? " if guess else ""
    listed = ", ".join(known.values()) or "none"
    raise Refused(f"There is no {kind} “{typed}”. {hint}Known {kind}s: {listed}.")
