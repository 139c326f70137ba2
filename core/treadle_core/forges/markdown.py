"""Quotes text for a forge, so that it mentions nobody and closes no issue."""

import html
import re

from treadle_core.text import head

# There are four quotations at most.
_MAX_QUOTED_CHARACTERS = 14_000
# What begins a mention, a reference to an issue, or an image.
_LIVE = re.compile(r"@|#(?=[^\s#])|\bGH-|/(?:issues|pull)(?=/)|!(?=\[)", re.IGNORECASE)


def quoted(text: str) -> str:
    lines = harmless(text).splitlines()
    return head("\n".join(f"> {line}" for line in lines), _MAX_QUOTED_CHARACTERS)


def harmless(text: str) -> str:
    return html.escape(inert(text.strip()), quote=False).replace("\\", "\\\\")


def inert(text: str) -> str:
    """A zero-width space, because GitHub also acts on code spans once they are in a commit."""
    return _LIVE.sub("\\g<0>\u200b", text)
