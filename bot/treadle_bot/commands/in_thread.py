"""Tells commands from messages for the agent, among the replies in a loop's thread.

A reply is a command only if all of it is one. The id may be left out."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from treadle_core.errors import Refused
from treadle_core.features.approval.rules import Approval
from treadle_core.features.review.state import ReviewBlocked
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Question
from .grammar import Command, parse_chat, split_verb
from .parse_chat_options import NearMiss
from .phrases import START_IT
from .plain_words import ID, is_a_sentence
from .verbs import CHAT_VERBS, VERBS

_WHAT_FOLLOWS = {
    "rewind": r"\d+",
    "fork": r"\d*",
    "trust": r"[CG]\w*\d\w*",
    "approve": r"(\S*[\w\]][.:]\S+)?",
    "hosts": r"(list|forget \S+)?",
    "help": "|".join(["", *VERBS]),
    "routines": r"list|(run|pause|resume) \S+",
}


def as_command(
    text: str, loops: Sequence[Loop], is_a_loop: Callable[[str], bool], *, mentions_bot: bool
) -> Command | None:
    """None if the reply is meant for the agent. The command's text may still lack its id."""
    word, rest = split_verb(text)
    verb = CHAT_VERBS.get(word)
    if verb is None:
        return None
    is_an_answer = any(loop.waits_for(Question) for loop in loops)
    if is_an_answer and verb.name in ("approve", "reject") and not names_a_loop(rest, is_a_loop):
        return None
    # "ask before you delete it" is advice.
    if verb.name == "ask" and not rest.rstrip().endswith("?"):
        return None
    if verb.name == "start" and (START_IT.fullmatch(text.strip()) or is_a_sentence(verb, rest)):
        return None
    if verb.name in ("start", "ask"):
        return parse_chat(text) if mentions_bot else None
    if verb.name == "rules":
        action, argument = split_verb(rest)
        is_whole = action == "add" or re.fullmatch(r"(R\d+)?( ?[-—].*)?", argument, re.IGNORECASE)
        return parse_chat(text) if is_whole and action in verb.action_names else None
    is_named = verb.takes.startswith("ID") and names_a_loop(rest, is_a_loop)
    if verb.name == "edit" and is_named:
        return parse_chat(text)
    if verb.name in ("say", "reject"):
        is_awaited = verb.name == "reject" and any(
            loop.waits_for(Approval, ReviewBlocked) for loop in loops
        )
        return parse_chat(text) if is_named or is_awaited or not rest else None
    return _if_nothing_is_left_over(verb.name, rest.rstrip(".! "), is_named=is_named)


def names_a_loop(text: str, is_a_loop: Callable[[str], bool]) -> bool:
    first = "".join(text.split()[:1]).strip("`*.,:")
    return bool(ID.fullmatch(first)) and is_a_loop(first)


def needs_an_id(command: Command, is_a_loop: Callable[[str], bool]) -> bool:
    takes_one = command.verb.takes.startswith("ID") and "all" not in command.options
    return takes_one and not names_a_loop(command.text, is_a_loop)


def for_loop(command: Command, loop: Loop) -> Command:
    return replace(command, text=f"{loop.id} {command.text}".strip())


def _if_nothing_is_left_over(verb: str, rest: str, *, is_named: bool) -> Command | None:
    try:
        command = parse_chat(f"{verb} {rest}")
    except Refused as refusal:
        # A mistyped option must not go to the agent as advice.
        if isinstance(refusal, NearMiss) or re.search(r"(^| )(--|—)(max|all)", rest):
            raise
        return None
    follows = " ".join(command.text.split()[is_named:])
    return command if re.fullmatch(_WHAT_FOLLOWS.get(verb, ""), follows, re.IGNORECASE) else None
