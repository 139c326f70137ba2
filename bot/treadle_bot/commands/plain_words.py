"""Tells a command, a slip in one, and plain words apart."""

import re
from difflib import SequenceMatcher

from treadle_core.errors import Refused
from treadle_core.text import nearest
from .grammar import ASKS_FOR_HELP, MAX_COMMAND_CHARACTERS, Command, parse_chat, split_verb
from .options import DASHES
from .parse_chat_options import NearMiss
from .phrases import QUESTION, START_IT
from .verbs import CHAT_VERBS, VERBS, Verb

ID = re.compile(r"[a-z]\d([a-z](\d([a-z](\d(-\d+)?)?)?)?)?", re.IGNORECASE)
REMEMBER = re.compile(r"(?is)remember\s*:\s*(.*)")
# Whatever follows one of these, it must not be taken for a chat.
_ALWAYS_MEANT = ("ask", "start", "stop", "halt", "pause")
_OPTION = re.compile(rf"(?:^|\s)(?:{DASHES})[^\W\d]")


class UnclearCommand(Refused):
    """It may be meant as the `corrected` command, or as words for the assistant."""

    def __init__(self, why: str, corrected: str, as_typed: str) -> None:
        super().__init__(why)
        self.corrected, self.as_typed = corrected.strip(), as_typed.strip()


def understood(text: str) -> Command:
    """What is no command is put to the assistant."""
    word, rest = split_verb(text)
    if START_IT.fullmatch(text.strip()):
        raise Refused("That names no goal, so nothing was started. For a plan, press its Start.")
    is_a_command = word in CHAT_VERBS and not is_a_sentence(CHAT_VERBS[word], rest)
    if word in ("stop", "pause") and not _OPTION.search(rest) and _names_no_loop(rest.split()):
        why = f"Do you want to {word} a running loop? That names none, so nothing has changed."
        raise UnclearCommand(why, "list", text)
    if is_a_command or len(text) > MAX_COMMAND_CHARACTERS or word in ("", *ASKS_FOR_HELP):
        return parse_chat(text)
    if rule := REMEMBER.match(text.strip()):
        return Command(VERBS["rules"], f"add {rule[1]}")
    if word in VERBS and word not in CHAT_VERBS and not rest:
        raise Refused(f"`{word}` works only in a terminal on Treadle's machine.")
    if meant := _meant_by(word, rest):
        why = f"“{word[:40]}” is not a command, so nothing was started. Did you mean `{meant}`?"
        raise UnclearCommand(why, f"{meant} {rest}", f"{word} {rest}")
    return as_a_question(text)


def as_a_question(text: str) -> Command:
    try:
        return parse_chat(f"ask {text}")
    except NearMiss:
        raise
    except Refused:
        if not QUESTION.match(text.strip()) or len(text) >= MAX_COMMAND_CHARACTERS or "\0" in text:
            raise
        # It may be about an option.
        return Command(VERBS["ask"], text)


def is_a_sentence(verb: Verb, rest: str) -> bool:
    """As "list the endpoints" is."""
    words = _OPTION.split(rest)[0].split()
    if verb.name == "start" and words and not _OPTION.search(rest):
        return words[0].lower() in ("by", "with", "over", "again") or words[-1].endswith("?")
    if verb.name in _ALWAYS_MEANT or len(words) < 2:
        return False
    if verb.actions:
        return not any(_is_a_slip(words[0].lower(), name) for name in verb.action_names)
    return not verb.takes.startswith("ID") or _names_no_loop(words)


def _names_no_loop(words: list[str]) -> bool:
    """For two words or more."""
    first = "".join(words[:1]).strip("`*.,:").lower().removeprefix("treadle/")
    return len(words) > 1 and not ID.fullmatch(first)


def _meant_by(word: str, rest: str) -> str | None:
    if word == "run" and _OPTION.search(rest):
        return "start"
    close = [
        verb for verb in CHAT_VERBS.values() if verb.name != word and _is_a_slip(word, verb.name)
    ]
    is_an_argument = not rest or _OPTION.match(rest) or ID.fullmatch(rest.split()[0])
    fitting = [
        verb.name
        for verb in close
        if is_an_argument
        or verb.name in ("start", "ask")
        or (verb.actions and not is_a_sentence(verb, rest))
        if not (verb.name == "ask" and word in ("as", "task"))
    ]
    return nearest(word, fitting)


def _is_a_slip(typed: str, word: str) -> bool:
    """One letter is wrong, spare or missing, or two have changed places."""
    if sorted(typed) == sorted(word):
        return sum(a != b for a, b in zip(typed, word, strict=True)) <= 2
    edits = (
        edit for edit in SequenceMatcher(None, typed, word).get_opcodes() if edit[0] != "equal"
    )
    return len(typed) > 2 and sum(max(b - a, d - c) for _, a, b, c, d in edits) == 1
