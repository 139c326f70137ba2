"""Quotes text for a forge, so that it mentions nobody, closes no issue and skips no CI."""

import html
import re

from treadle_core.text import head
from treadle_core.workspace.commit_message import SKIPS_CI

# There are four quotations at most.
_MAX_QUOTED_CHARACTERS = 14_000
# What begins a mention, a reference to an issue, or an image. A squash can make a pull request's
# body into a commit's message, where it could also switch CI off.
_LIVE = re.compile(rf"(?i)@|#(?=[^\s#])|\bGH-|/(?:issues|pull)(?=/)|!(?=\[)|{SKIPS_CI}")
# Treadle may act as a person's own account, so this is how it knows what it has posted.
_MARK = "<!-- treadle:"


def marked(label: str, text: str) -> str:
    return f"{_MARK}{label} -->\n{text}"


def is_marked(text: str | None, label: str = "") -> bool:
    return (text or "").startswith(f"{_MARK}{label and f'{label} -->'}")


def quoted(text: str) -> str:
    lines = harmless(text).splitlines()
    return head("\n".join(f"> {line}" for line in lines), _MAX_QUOTED_CHARACTERS)


def harmless(text: str) -> str:
    return html.escape(inert(text.strip()), quote=False).replace("\\", "\\\\")


def inert(text: str) -> str:
    """A zero-width space, because GitHub also acts on code spans once they are in a commit."""
    return _LIVE.sub("\\g<0>\u200b", text)
