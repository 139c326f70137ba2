"""Finds the checks in one task of a list. What may be meant as one is either read or refused."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches

from treadle_core.errors import Refused
from .markdown_lines import Line, lines_of
from .state import Step
from .typed_checks import read_check, step_with

BULLET = r"(?:[-*+•◦▪▫‣⁃∙·○●■]\ufe0e?\ufe0f?|\d+[.)])"
_LABEL = r"[*_]{0,3}checks?(?: \d+)?[*_]* ?[:：](?:[*_]+(?= |$))?\s*"
_CHECK_LINE = re.compile(rf"(?i)(?P<bullet>{BULLET}\s+)?{_LABEL}(?P<command>.*)")
_WRAPPED = re.compile(rf"(?i)^({BULLET}\s+)?(?:(`|\*\*?|__?)(checks?: .*)\2|\((checks?: .*)\))$")
_AFTER_A_CLAUSE = re.compile(rf"(?i)(?:[(\[—–,;.]| -) ?{_LABEL}")
_IN_A_SENTENCE = re.compile(rf"(?i)(?<!\w){_LABEL}")
_QUOTED = re.compile(r"""(`.+`|["“'‘].+["”'’])[ )\].]*""")
_CODE_SPAN = re.compile(r"`[^`]+`")
_OTHER_LABEL = re.compile(
    rf"(?i)(?:{BULLET}\s+)?[*_]*([a-z]+)(?: \w+)?[*_]* ?((?:[:=→]|[-–—]>? )[*_ ]*`?|`)"
)
_WORDS_FOR_A_CHECK = ("test", "tests", "verify", "verification", "run", "command", "proof")
_TEST_COMMAND = (
    r"\./|! |(\S*/)?(pytest|tox|jest|vitest|mocha|ctest)\b"
    r"|(python3?|node|npm|npx|pnpm|yarn|uv|go|cargo|make|mvn|gradle|test|grep|(ba)?sh) "
    r"(?!install|add)"
)
_ENDS_IN_A_COMMAND = re.compile(
    rf"(?i)(^({BULLET} )?|[:=]|\b(when|if|that))[*_ ]*`({_TEST_COMMAND})[^`]*`"
    r"( +(must |should )?(pass|succeed|exit|is green|be green)\w*( \w+){0,2})?[ .]*$"
)
# Behind an arrow, an emoji or a letter, or before a well-known command.
_LIKE_A_CHECK = re.compile(
    rf"(?i)^(\W*|:\w+: *|[a-z][.)] +){_LABEL}|(?<!\w){_LABEL}({_TEST_COMMAND})"
)
_USE_A_FENCE = "A command of several lines goes in one code fence below `check:`."


def check_line(text: str) -> re.Match[str] | None:
    return _CHECK_LINE.match(_WRAPPED.sub(r"\1\3\4", text))


def has_a_check(line: Line) -> bool:
    label = _AFTER_A_CLAUSE.search(_outside_code(line.text))
    is_inline = label and (label[0].startswith("(") or line.text.startswith("`", label.end()))
    is_likely = _LIKE_A_CHECK.search(_outside_code(line.text))
    return not line.is_code and bool(is_inline or is_likely or check_line(line.text))


def may_have_a_check(line: Line) -> bool:
    """Also under another label, such as `test:`."""
    is_like_one = _ENDS_IN_A_COMMAND.search(line.text) or _has_another_label(line)
    return has_a_check(line) or bool(is_like_one and not line.is_code)


def has_a_test_command(line: Line) -> bool:
    found = None if line.is_code else check_line(line.text)
    return found is not None and is_a_test_command(found["command"].lstrip("`"))


def is_a_test_command(text: str) -> bool:
    return bool(re.match(_TEST_COMMAND, text))


def fits_on_a_line(check: str) -> bool:
    """Whether it is read back as it is from beside `check:`."""
    with suppress(Refused):
        return step_of("A task", [*lines_of(f"check: {check}")]).check == check
    return False


def step_of(title: str, below: list[Line]) -> Step:
    while below and _continues(title, below[0]):
        title, below = f"{title} {below[0].text}".strip(), below[1:]
    try:
        title, inline = _without_its_check(title)
        _require(not _IN_A_SENTENCE.search(_outside_code(title)), _may_be_a_check("check:"))
        _require(title, "it needs a title.")
        checks = [*map(_read, [*inline, *_checks_in(below)])]
        _require(all(checks), "`check:` must have a command.")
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
    if line.is_code or line.follows_a_blank or check_line(line.text) or _has_another_label(line):
        return False
    return not title or (line.text[:1].islower() and "check:" not in title.lower())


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
    return "".join(f"\n{row.removeprefix('$ ')}" for row in line.text.split("\n"))


def _checks_in_a_note(line: Line) -> list[str]:
    if line.is_code:
        _require(not check_line(line.text), "`check:` goes above the code fence, not inside it.")
        return []
    words, checks = _without_its_check(line.text)
    label = _IN_A_SENTENCE.search(_outside_code(words))
    has_a_command = label and (
        words[label.end() : label.end() + 1] in ("`", "") or _LIKE_A_CHECK.search(words)
    )
    is_like_a_check = has_a_command or _ENDS_IN_A_COMMAND.search(words) or _has_another_label(line)
    _require(not is_like_a_check, _may_be_a_check(words))
    return checks


def _without_its_check(text: str) -> tuple[str, list[str]]:
    if not (label := _AFTER_A_CLAUSE.search(_outside_code(text))):
        return text, []
    if not (quoted := _QUOTED.fullmatch(text, label.end())):
        raise ValueError("put the command after `check:` in backticks, at the end of the line.")
    return text[: label.start()].rstrip(" -"), [quoted[1]]


def _has_another_label(line: Line) -> bool:
    """As in "chek: make", "check with: make" and "Test: `make`"."""
    if not (found := _OTHER_LABEL.match(line.text)):
        return False
    word, after = found[1].lower(), found[2]
    ends_in_code = line.text.rstrip(". ").endswith("`")
    if get_close_matches(word, ["check"], cutoff=0.8):
        return after != "`" or ends_in_code
    is_like_a_check = ends_in_code if after == "`" else after.endswith("`") or found[1].islower()
    return word in _WORDS_FOR_A_CHECK and is_like_a_check


def _outside_code(text: str) -> str:
    return _CODE_SPAN.sub(lambda span: "`" * len(span[0]), text)


def _may_be_a_check(text: str) -> str:
    fix = "Give a command its own line that begins with `check:`, or else reword this."
    return f"“{text[:100]}” may be meant to give a check. {fix}"


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
