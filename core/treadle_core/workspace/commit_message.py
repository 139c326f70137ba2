"""The message of a commit that people will read and merge."""

import re
import textwrap
from collections.abc import Mapping

from treadle_core.text import head, one_line

LOOP_TRAILER = "Treadle-Loop"
MAX_SUBJECT_CHARACTERS = 100
_WIDTH, _MAX_BODY_CHARACTERS = 72, 3_000
SKIPS_CI = r"\[(?=(?:skip[ -]\w+|\w+[ -]skip|no ci)])"
# Words with which a message would close an issue, switch CI off, or speak for a person.
_ACTS = re.compile(
    r"(?im)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:[\w.-]+/[\w.-]+)?(?:#|GH-|https?:)"
    rf"|{SKIPS_CI}|^\W*(?:[\w-]+-by|skip-checks|{LOOP_TRAILER})(?= *:)"
)
_LIST_MARK = re.compile(r" *(?:[-*+] |\d+\. )?")


def subject_of(title: str) -> str:
    return _inert(one_line(title.strip().partition("\n")[0], MAX_SUBJECT_CHARACTERS))


def message_of(subject: str, body: str, trailers: Mapping[str, str]) -> str:
    lines = head(body, _MAX_BODY_CHARACTERS).replace("\0", "").splitlines()
    # git takes a rule for the start of a patch.
    wrapped = "\n".join(_wrapped(line) for line in lines if not line.startswith("---"))
    listed = "\n".join(f"{key}: {value}" for key, value in trailers.items())
    return "\n\n".join(filter(None, [subject, _inert(wrapped.strip()), listed])) + "\n"


def _wrapped(line: str) -> str:
    mark = _LIST_MARK.match(line)
    indent = " " * min(8, mark.end() if mark else 0)
    pieces = textwrap.wrap(
        line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return "\n".join(pieces)


def _inert(text: str) -> str:
    return _ACTS.sub("\\g<0>\u200b", text)
