"""Splits a chat message into its free text and the run of options at its end."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from treadle_core.errors import Refused
from treadle_core.features.plan.check_labels import check_line
from treadle_core.options import Option
from treadle_core.text import as_in_a_shell, straighten, tail
from .options import DASHES, SET, exact, near

_OPENING = re.compile(r"""(?<![^\s=])(```|[`"'])(?=.)""", re.DOTALL)
_OPTION = re.compile(
    rf"(?<!\S)((?:(?:{DASHES}) (?=max-)|{DASHES}|-)[^\W\d_][\w-]{{1,30}})(?:=|(?=\s|$))"
)
_HAS_A_CHECK_FLAG = re.compile(
    r"\b(black|isort|prettier|rustfmt|makemigrations|git diff|(ruff|mix) format|(cargo|deno) fmt"
    r"|(uv|poetry) lock)( +(\.|--(all|cached|diff|dry-run)|--))* +$"
)
_MAX_OPTION_WORDS = 200


class _Given(NamedTuple):
    option: Option
    typed_as: str
    start: int
    value: str
    # With its curly quotes.
    as_typed: str


def split_options(text: str, options: Sequence[Option]) -> tuple[str, list[tuple[Option, str]]]:
    run = _run_at_end(_mentions(text, options))
    if any(exact(given.typed_as, options) is None for given in run):
        raise _near_miss(text, run, options)
    free = text[: run[0].start if run else None].strip()
    return free, [(given.option, _value(given)) for given in run]


def _mentions(typed: str, options: Sequence[Option]) -> list[_Given]:
    """Every option, or near miss of one, outside quotes, with the text up to the next."""
    text = straighten(typed)
    quoted = _quoted_spans(text)
    words = [
        word
        for word in list(_OPTION.finditer(text))[-_MAX_OPTION_WORDS:]
        if not any(word.start() in span for span in quoted)
        if not (_is_in_a_tasks_check(word, options) or _is_a_tools_flag(word))
    ]
    found = [
        (word, option)
        for word in words
        if (option := exact(word[1], options) or near(word[1], options))
    ]
    ends = [word.start() for word, _ in found[1:]] + [len(text)]
    return [
        _Given(option, word[1], word.start(), straighten(value), value)
        for (word, option), end in zip(found, ends, strict=False)
        for value in [typed[word.end() : end].strip()]
    ]


def _is_in_a_tasks_check(word: re.Match[str], options: Sequence[Option]) -> bool:
    """As in `check: black --check .`. A limit there is still Treadle's."""
    above, _, line = word.string[: word.start()].rpartition("\n")
    is_open = (
        above and (found := check_line(line.strip())) and not re.match("`.+`", found["command"])
    )
    if not is_open or re.search("max-(cost|tick)", word[1]):
        return False
    option, is_on_the_last_line = (
        exact(word[1], options),
        "\n" not in word.string[word.end() :].rstrip(),
    )
    if option and option.name != "check" and is_on_the_last_line:
        raise Refused(
            f"{option.flag} may belong to the last task's check, or be meant for Treadle. "
            "Put the check in backticks, or the option on a line of its own."
        )
    return True


def _is_a_tools_flag(word: re.Match[str]) -> bool:
    """As in "run cargo fmt --check". With more words after it, it could be either."""
    before, after = word.string[: word.start()][-80:], word.string[word.end() :].strip()
    if not (word[1].lower().endswith("check") and _HAS_A_CHECK_FLAG.search(before)):
        return False
    if _OPENING.match(after):
        return False
    if re.match(r"\w", after):
        raise Refused(
            "That --check may be Treadle's, or part of the command before it. "
            "Put the check, or that command, in backticks."
        )
    return True


def _run_at_end(mentions: list[_Given]) -> list[_Given]:
    """An option followed by more words than it takes is part of the text before the run."""
    last_misfit = max((n for n, given in enumerate(mentions) if not _fits(given)), default=-1)
    for given in mentions[: last_misfit + 1]:
        opens_a_quote = given.option.takes_a_command and unquoted(given.value) is not None
        if exact(given.typed_as, [given.option]) and (
            given.start == 0 or opens_a_quote or _starts_with_its_value(given)
        ):
            misfit = mentions[last_misfit]
            raise Refused(
                f"Options go at the end, after the goal, but “{misfit.typed_as} "
                f"{misfit.value[:60]}” has words left over. Move them, or quote them."
            )
    return mentions[last_misfit + 1 :]


def _starts_with_its_value(given: _Given) -> bool:
    """As in `--max-cost 3 please`, where leaving the limit in the goal would cost money."""
    return _parses(given._replace(value="".join(given.value.split()[:1])))


def _fits(given: _Given) -> bool:
    if not given.option.value:
        return given.value.lower() in ("", "true", "false")
    if given.option.name in ("agent", "model"):
        given = given._replace(value=re.sub(r", +", ",", given.value))
    is_one_word = len(re.sub(r"(?<=\d) (?=[a-zA-Z$]{1,7}$)", "", given.value).split()) <= 1
    if given.option is SET and "=" not in given.value:
        return False
    if given.option.takes_many_words or unquoted(given.value) is not None:
        return True
    return is_one_word and (" " not in given.value or _parses(given))


def _parses(given: _Given) -> bool:
    try:
        given.option.parse(given.value)
    except ValueError:
        return False
    return given.option.parse is not str


def _value(given: _Given) -> str:
    inner = unquoted(given.value)
    if inner is None and (opening := _OPENING.match(given.value)):
        end = _closing(given.value, opening)
        if end is None:
            raise Refused(f"The value of {given.option.flag} has no closing {opening[1]}.")
        if " " in given.value[:end]:
            raise Refused(
                f"“{given.value[end:].strip()[:60]}” follows the quoted value of "
                f"{given.option.flag}, and is no option. Move it into the goal or into the quotes."
            )
    if given.option.takes_a_command:
        return command_in(given.as_typed)
    return given.value if inner is None else inner


def command_in(value: str) -> str:
    return as_in_a_shell(value if (inner := unquoted(value)) is None else inner)


def unquoted(value: str) -> str | None:
    """The inside of a value that is in one pair of quotes, straight or curly."""
    opening = _OPENING.match(plain := straighten(value))
    if not opening or _closing(plain, opening) != len(value):
        return None
    inner = value[len(opening[1]) : -len(opening[1])]
    return re.sub(r'\\(["“”])', r"\1", inner) if opening[1] == '"' else inner


def _quoted_spans(text: str) -> list[range]:
    spans: list[range] = []
    unclosed: set[str] = set()
    for opening in _OPENING.finditer(text):
        is_apostrophe = opening[1] == "'" and not _OPTION.search(text[: opening.start()][-40:])
        if is_apostrophe or opening[1] in unclosed or (spans and opening.start() in spans[-1]):
            continue
        if end := _closing(text, opening):
            spans.append(range(opening.start(), end))
        else:
            unclosed.add(opening[1])
    return spans


def _closing(text: str, opening: re.Match[str]) -> int | None:
    """Where a quote ends. Pairs count, since people nest them: "python -c "print(1)"" is one."""
    later, fallback = re.compile(rf"(?<!\\){opening[1]}").finditer(text, opening.end()), None
    for marks, found in enumerate(later, start=1):
        ends_a_word = not text[found.end() : found.end() + 1].strip(" \t\n.,:;!?)")
        if ends_a_word and marks % 2:
            return found.end()
        if ends_a_word and fallback is None:
            fallback = found.end()
    return fallback


def _near_miss(text: str, run: list[_Given], options: Sequence[Option]) -> Refused:
    misses = [given for given in run if exact(given.typed_as, options) is None]
    for given in reversed(misses):
        text = text[: given.start] + given.option.flag + text[given.start + len(given.typed_as) :]
    return NearMiss(misses[0].typed_as, misses[0].option, text)


class NearMiss(Refused):
    def __init__(self, typed: str, option: Option, corrected: str) -> None:
        super().__init__(
            f"There is no option {typed}. Did you mean {option.flag}? If it is part of the goal or "
            f"of a command, put it in quotes. Corrected: {tail(corrected, 1_000)}"
        )
        self.typed = typed
        self.option = option
        self.corrected = corrected
