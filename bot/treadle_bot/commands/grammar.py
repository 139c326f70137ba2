"""Parses what was typed, in a chat or in a shell, into a command."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from treadle_core.errors import Refused
from treadle_core.options import Option
from treadle_core.text import nearest, straighten
from .options import DASHES, JSON, exact, near, read_options
from .parse_chat_options import NearMiss, split_options
from .verbs import CHAT_VERBS, VERBS, Verb

MAX_COMMAND_CHARACTERS = 40_000
ASKS_FOR_HELP = ("--help", "-h", "—help", "?")
_LIMIT_AT_THE_END = re.compile(r"(?<!\S)--max-(cost|ticks)[ =]\$?[\d.]+(?=\s*$)")


@dataclass(frozen=True)
class Command:
    verb: Verb
    text: str = ""
    options: dict[str, object] = field(default_factory=dict)

    def number(self, key: str) -> int | None:
        value = self.options.get(key)
        return value if isinstance(value, int) else None


class UnknownVerb(Refused):
    def __init__(self, word: str, known: list[str]) -> None:
        guess = "start" if word.lower() == "run" else nearest(word, known)
        hint = f"Did you mean `{guess}`?" if guess else "`help` lists the verbs."
        hint += " For plain words, use `ask`."
        super().__init__(f"“{word[:40]}” is not a command, so nothing was started. {hint}")


def split_verb(text: str) -> tuple[str, str]:
    word, rest = [*text.split(maxsplit=1), "", ""][:2]
    return word.lower().rstrip(":,.!"), rest


def parse_chat(text: str) -> Command:
    if len(text) > MAX_COMMAND_CHARACTERS:
        raise Refused(f"That is longer than {MAX_COMMAND_CHARACTERS:,} characters.")
    word, rest = split_verb(text.replace("\r\n", "\n"))
    verb = _verb(word, CHAT_VERBS)
    if rest.strip() in ASKS_FOR_HELP:
        return Command(VERBS["help"], verb.name)
    try:
        free, given = split_options(rest, verb.options)
    except NearMiss as miss:
        raise NearMiss(miss.typed, miss.option, f"{verb.name} {miss.corrected}") from None
    return _checked(Command(verb, free, read_options(given)))


def parse_argv(argv: Sequence[str]) -> Command:
    """The shell has already dealt with quotes, so each argument is one word or one value."""
    if argv and exact(argv[0], [JSON]):
        argv = [*argv[1:2], argv[0], *argv[2:]] if argv[1:] else []
    verb = _verb(argv[0] if argv else "", VERBS)
    words: list[str] = []
    given: list[tuple[Option, str | None]] = []
    options, remaining = (*verb.options, *[JSON] * verb.prints_json), iter(argv[1:])
    for argument in remaining:
        name, equals, value = argument.partition("=")
        if argument == "--":
            words += remaining
        elif argument in ASKS_FOR_HELP[:3]:
            return Command(VERBS["help"], verb.name)
        elif option := exact(name, options):
            given.append((option, value if equals else _next_value(option, remaining, options)))
        elif re.fullmatch(rf"(?:{DASHES}|-)[^\W\d_][\w-]*", name):
            raise _unknown_option(name, argv, verb, options)
        else:
            words.append(argument)
    if (limit := _LIMIT_AT_THE_END.search(" ".join(words))) and verb.name in (
        "start",
        "run",
        "ask",
    ):
        raise Refused(
            f"`{limit[0]}` is inside the quotes, where it sets no limit. Move it out of them, "
            "or put it in backticks if it is part of the text."
        )
    return _checked(Command(verb, " ".join(words), read_options(given)))


def _next_value(option: Option, remaining: Iterator[str], options: Sequence[Option]) -> str | None:
    value = next(remaining, None) if option.value else None
    if value is None or exact(value, options):
        return None
    # A shell does not know curly quotes, so it split such a value at its spaces.
    while value.startswith(("“", "‘")) and not value.endswith(("”", "’")):
        if (more := next(remaining, None)) is None:
            raise Refused(f"The value of {option.flag} has no closing quote.")
        value += f" {more}"
    return straighten(value[1:-1]) if value.startswith(("“", "‘")) else value


def _verb(word: str, known: Mapping[str, Verb]) -> Verb:
    name = "help" if not word or word in ASKS_FOR_HELP else word.lower()
    if name in known:
        return known[name]
    raise UnknownVerb(word, list(known))


def _unknown_option(
    name: str, argv: Sequence[str], verb: Verb, options: Sequence[Option]
) -> Refused:
    if guess := near(name, options):
        corrected = [re.sub(f"^{re.escape(name)}(?==|$)", guess.flag, word) for word in argv]
        return NearMiss(name, guess, shlex.join(["treadle", *corrected]))
    if verb.name == "say" and exact(name, VERBS["edit"].options):
        return Refused(
            f"`say` has no option {name}. For a plan, end the quoted reply with it. "
            "`resume` sets the limits of a loop at work."
        )
    return Refused(
        f"`{verb.name}` has no option {name}. `help {verb.name}` lists them. "
        "If it is part of the text or of a command, put that in quotes."
    )


def _checked(command: Command) -> Command:
    verb, words = command.verb, command.text.split()
    is_open_ended = re.search("GOAL|TEXT|WHY|FILE", verb.takes)
    if not is_open_ended and len(words) > len(verb.takes.split()):
        raise Refused(f"“{words[-1][:40]}” is more than `{verb.usage}` takes.")
    if any("\0" in str(value) for value in (command.text, *command.options.values())):
        raise Refused("That text holds a NUL character. Type it again.")
    return command
