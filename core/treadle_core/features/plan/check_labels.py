"""Tells what gives a check, and what may be meant to, from other words in a task list or a PRD."""

import re
from difflib import get_close_matches

from .markdown_lines import Line

BULLET = r"(?:[-*+•◦▪▫‣⁃∙·○●■]\ufe0e?\ufe0f?|\d+[.)])"
_LABEL = r"[*_]{0,3}checks?(?: \d+)?[*_]* ?[:：](?:[*_]+(?= |$))?\s*"
_CHECK_LINE = re.compile(rf"(?i)(?P<bullet>{BULLET}\s+)?{_LABEL}(?P<command>.*)")
_WRAPPED = re.compile(rf"(?i)^({BULLET}\s+)?(?:(`|\*\*?|__?)(checks?: .*)\2|\((checks?: .*)\))$")
_AFTER_A_CLAUSE = re.compile(rf"(?i)(?:[(\[—–,;.]| -) ?{_LABEL}")
_IN_A_SENTENCE = re.compile(rf"(?i)(?<!\w){_LABEL}")
_SET_OFF = re.compile(r"(?: --?|[—–→(]|=>|->) ?`([^`]+)`\)?\.?$")
_COLUMN_OF_CHECKS = re.compile(r"(?i)\|.*\b(task|step|story)s?\b.*\|[ *]*checks?[ *]*\|")
_CODE_SPAN = re.compile(r"`[^`]+`")
_OTHER_LABEL = re.compile(
    rf"(?i)(?:{BULLET}\s+)?[*_]*([a-z]+)(?: \w+)?[*_]* ?((?:[:=→]|[-–—]>? )[*_ ]*`?|`)"
)
_WORDS_FOR_A_CHECK = ("test", "tests", "verify", "verification", "run", "command", "proof")
_WORD_FOR_A_PROOF = re.compile(
    r"(?i)test|check|verif|valid|proof|run|done|assert|command|cmd|\b(acceptance|pass(es)?|dod)$"
)
_ANY_LABEL = re.compile(rf"(?:{BULLET}\s+)?\W*([\w ]{{1,30}})[*_]* ?[:：=][*_ ]*(?:\$ )?(.+)")
_KEY_OF_A_CHECK = re.compile(
    r"(?i)checks?|((test|check|verify|verification|validation)_?)?(command|cmd)s?"
)
_RUNS_TESTS = (
    r"(\S*/)?(pytest|tox|nox|jest|vitest|mocha|ctest|rspec|phpunit|bats|ruff|mypy|pyright|flake8"
    r"|pylint|eslint|tsc|shellcheck|gradlew)(?![\w.-])|(test|\[\[?) +[-!\"'$]|e?grep +-q"
    r"|(npm|pnpm|yarn|bun|deno|go|cargo|make|mvn|gradle|dotnet)( run)? (test|check|lint|vet)"
    r"|(python[\d.]* -m|uv run|npx) (pytest|unittest|jest|vitest|mocha)|node --test"
)
_TEST_COMMAND = (
    rf"{_RUNS_TESTS}|\./|! |go (run|build) "
    r"|(python[\d.]*|node|deno|bun|npm|npx|pnpm|yarn|uvx?|poetry|cargo|make|mvn|gradle|dotnet"
    r"|ruby|bundle|rake|php|e?grep|rg|jq|cmp|curl|(ba)?sh) "
    r"(?!install|add|(sure|the|that|it|to|an?) )"
)
# Words that no sentence has: an option of the first one or two, or a shell's "and".
_ANY_COMMAND = (
    rf"{_TEST_COMMAND}|(?-i:[a-z][\w./-]*( [\w./-]+)? --?[a-zA-Z]|[a-z][^`]{{0,200}} && )"
)
_ENDS_IN_A_COMMAND = re.compile(
    rf"(?i)(^({BULLET} )?|[:=]|\b(when|if|that))[*_ ]*`({_TEST_COMMAND})[^`]*`"
    r"( +(must |should )?(pass|succeed|exit|is green|be green)\w*( \w+){0,2})?[ .]*$"
)
# Behind an arrow, an emoji or a letter, or before a command.
_LIKE_A_CHECK = re.compile(
    rf"(?i)^(\W*|:\w+: *|[a-z][.)] +){_LABEL}|(?<!\w){_LABEL}({_ANY_COMMAND})"
)


def check_line(text: str) -> re.Match[str] | None:
    return _CHECK_LINE.match(_WRAPPED.sub(r"\1\3\4", text))


def label_after_a_clause(text: str) -> re.Match[str] | None:
    return _AFTER_A_CLAUSE.search(_outside_code(text))


def label_in(text: str) -> re.Match[str] | None:
    return _IN_A_SENTENCE.search(_outside_code(text))


def has_a_check(line: Line) -> bool:
    label = label_after_a_clause(line.text)
    is_inline = label and (label[0].startswith("(") or line.text.startswith("`", label.end()))
    is_likely = _LIKE_A_CHECK.search(_outside_code(line.text)) or _COLUMN_OF_CHECKS.match(line.text)
    return not line.is_code and bool(is_inline or is_likely or check_line(line.text))


def may_have_a_check(line: Line) -> bool:
    return has_a_check(line) or (not line.is_code and is_like_a_check(line.text))


def has_a_command_to_check(line: Line) -> bool:
    """Where there is no task, words may follow `check:` as well."""
    if not line.is_code and _COLUMN_OF_CHECKS.match(line.text):
        return True
    if line.is_code or not (label := check_line(line.text) or label_after_a_clause(line.text)):
        return False
    rest = label.groupdict().get("command", line.text[label.end() :])
    return _is_a_command(rest.lstrip("`"))


def is_like_a_check(note: str) -> bool:
    """It has `check:` where that is not read, or a command under another label."""
    label = label_in(note)
    has_a_command = label and (
        note[label.end() : label.end() + 1] in ("`", "") or _LIKE_A_CHECK.search(note)
    )
    return bool(has_a_command or _ENDS_IN_A_COMMAND.search(note) or has_another_label(note))


def has_another_label(text: str) -> bool:
    """As in "chek: make", "check with: make", "Test: `make`" and "Done when: pytest -q"."""
    if (labelled := _ANY_LABEL.match(text)) and labels_a_command(labelled[1], labelled[2]):
        return True
    if not (found := _OTHER_LABEL.match(text)):
        return False
    word, after = found[1].lower(), found[2]
    ends_in_code = text.rstrip(". ").endswith("`")
    if get_close_matches(word, ["check"], cutoff=0.8):
        return after != "`" or ends_in_code
    is_like_one = ends_in_code if after == "`" else after.endswith("`") or found[1].islower()
    return word in _WORDS_FOR_A_CHECK and is_like_one


def commands_in(title: str, below: list[Line]) -> list[str]:
    """Those that a task has with no label: in a fence, or set off at the end of its title."""
    fenced = (line.text.strip().removeprefix("$ ") for line in below if line.is_code)
    return [one for one in (*_SET_OFF.findall(title), *fenced) if re.match(_RUNS_TESTS, one)]


def is_a_key_of_a_check(key: str) -> bool:
    return bool(_KEY_OF_A_CHECK.fullmatch(key))


def labels_a_command(label: str, text: str) -> bool:
    return bool(_WORD_FOR_A_PROOF.search(label)) and _is_a_command(text)


def _is_a_command(text: str) -> bool:
    return bool(re.match(_ANY_COMMAND, text))


def _outside_code(text: str) -> str:
    return _CODE_SPAN.sub(lambda span: "`" * len(span[0]), text)
