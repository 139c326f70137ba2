"""Finds the checks in one task of a list. What may be meant as one is either read or refused."""

import re
from collections.abc import Container, Iterator
from contextlib import suppress

from treadle_core.errors import Refused
from .check_labels import (
    check_line,
    commands_in,
    has_another_label,
    is_like_a_check,
    label_after_a_clause,
    label_in,
)
from .markdown_lines import Line, lines_of
from .state import Step
from .typed_checks import read_check, step_with

_QUOTED = re.compile(r"""(`.+`|["“'‘].+["”'’])[ )\].]*""")
_USE_A_FENCE = "A command of several lines goes in one code fence below `check:`."


def fits_on_a_line(check: str) -> bool:
    """Whether it is read back as it is from beside `check:`."""
    with suppress(Refused):
        return step_of("A task", [*lines_of(f"check: {check}")]).check == check
    return False


def step_of(title: str, below: list[Line], known: Container[str] = ()) -> Step:
    """A title that is `known` is only a title, whatever it says."""
    while below and _continues(title, below[0]):
        title, below = f"{title} {below[0].text}".strip(), below[1:]
    try:
        title, inline = (title, []) if title in known else _without_its_check(title)
        _require(title in known or not label_in(title), _may_be_a_check("check:"))
        _require(title, "it needs a title.")
        checks = [*map(_read, [*inline, *_checks_in(below)])]
        _require(all(checks), "`check:` must have a command.")
        for unlabelled in () if checks or title in known else commands_in(title, below):
            raise ValueError(_may_be_a_check(unlabelled))
    except ValueError as fault:
        raise Refused(f"In the task “{title[:100]}”, {fault}", about="steps") from None
    return step_with(title, checks)


def _read(typed: str) -> str:
    try:
        return read_check(typed)
    except ValueError as fault:
        hint = "" if "\n" in typed else f" {_USE_A_FENCE}"
        raise Refused(f"{fault}{hint}", about="steps") from None


def _continues(title: str, line: Line) -> bool:
    """An editor has wrapped it."""
    if (
        line.is_code
        or line.follows_a_blank
        or check_line(line.text)
        or has_another_label(line.text)
    ):
        return False
    is_mid_sentence = line.text[:1].islower() or bool(re.match(r"\$?\d+\b(?![.)] )", line.text))
    return not title or (is_mid_sentence and "check:" not in title.lower())


def _checks_in(lines: list[Line]) -> Iterator[str]:
    rest, last, bullet = iter(lines), None, None
    for line in rest:
        if found := None if line.is_code else check_line(line.text):
            last, bullet = line, found["bullet"]
            yield found["command"] or _fenced(next(rest, None))
            continue
        is_the_next_item = last and bullet and line.indent <= last.indent and not line.is_code
        if is_the_next_item and line.text.startswith(bullet or ""):
            last = None
        goes_on = last or (not line.is_code and line.text.startswith(("&&", "||")))
        _require(
            not goes_on, f"the check seems to go on below. {_USE_A_FENCE} A note goes above it."
        )
        yield from _checks_in_a_note(line)


def _fenced(line: Line | None) -> str:
    """It begins with a line break."""
    if not (line and line.is_code):
        raise ValueError("the command goes on the same line as `check:`, or in a code fence below.")
    rows = re.findall(r"(?m)^[^\s#].*", line.text.replace("\\\n", ""))
    has_output = {row.startswith("$ ") for row in rows} == {True, False} and "<<" not in line.text
    _require(not has_output, "the lines with no `$` look like output. Leave only the commands.")
    return "".join(f"\n{row.removeprefix('$ ')}" for row in line.text.split("\n"))


def _checks_in_a_note(line: Line) -> list[str]:
    if line.is_code:
        _require(not check_line(line.text), "`check:` goes above the code fence, not inside it.")
        return []
    words, checks = _without_its_check(line.text)
    _require(not is_like_a_check(words), _may_be_a_check(words))
    return checks


def _without_its_check(text: str) -> tuple[str, list[str]]:
    if not (label := label_after_a_clause(text)):
        return text, []
    if not (quoted := _QUOTED.fullmatch(text, label.end())):
        raise ValueError("put the command after `check:` in backticks, at the end of the line.")
    return text[: label.start()].rstrip(" -"), [quoted[1]]


def _may_be_a_check(text: str) -> str:
    fix = "Give a command its own line that begins with `check:`, or else reword this."
    return f"“{text[:100]}” may be meant to give a check. {fix}"


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
