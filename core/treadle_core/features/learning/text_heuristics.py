"""Compares texts by their words alone: search terms, small talk, repeats and opposites."""

import re
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

Relation = Literal["same", "opposite", "variant"]

_WORD = re.compile(r"[^\W_]+")
_NEGATIONS = frozenset({"no", "not", "never", "avoid", "stop", "without"})
_FILLERS = frozenset(
    """
    a an the and or of to in on at by for from with as is are be was it its this that these those
    do does please always should must so we you i our your all any when if then than into
    """.split()  # noqa: SIM905
)
_PLEASANTRIES = frozenset(
    """
    ok okay k yes yep yeah no nope sure thanks thank thx ty great good nice cool perfect fine lgtm
    looks look well done go ahead carry continue keep going proceed work job hi hello there sounds
    right awesome much very how status ping 1 tada
    """.split()  # noqa: SIM905
)
_ALIKE = 0.75


def terms(text: str) -> list[str]:
    """Its words in order, without those that any text has."""
    spelled_out = re.sub(r"n['’]t\b|(?<=\bdo)nt\b", " not", text.lower())
    return [word for word in _WORD.findall(spelled_out) if word not in _FILLERS]


def is_chatter(text: str) -> bool:
    return set(terms(re.sub(r":[\w+-]+:", "", text))) <= _PLEASANTRIES


def relation(one: str, other: str) -> Relation | None:
    """Texts that differ in a word, as `npm` and `pnpm` do, are variants and never the same."""
    first, second = ([w.removesuffix("s") for w in terms(text)] for text in (one, other))
    claims = [[word for word in words if word not in _NEGATIONS] for words in (first, second)]
    shared = {*claims[0]} & {*claims[1]}
    if len(shared) < len(claims[0]) / 2:
        return None
    matcher = SequenceMatcher(None, claims[0], claims[1], autojunk=False)
    if matcher.ratio() < _ALIKE:
        return None
    if any(tag == "replace" for tag, *_ in matcher.get_opcodes()):
        return "variant"
    return "same" if _negated(first, shared) == _negated(second, shared) else "opposite"


def _negated(words: list[str], among: set[str]) -> set[str]:
    """Those of `among` that come next after a negation."""
    kept = [word for word in words if word in among or word in _NEGATIONS]
    return {after for word, after in pairwise([*kept, ""]) if word in _NEGATIONS} - _NEGATIONS


def is_word_for_word(text: str, message: str) -> bool:
    """The whole message, since a part of one can mean the opposite."""
    return _normalised(text) == _normalised(message)


def _normalised(text: str) -> str:
    return " ".join(text.split()).rstrip(".!").lower()
