"""Finds the name that someone meant."""

from collections.abc import Iterable
from difflib import get_close_matches

from treadle_core.refusal import Refused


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
