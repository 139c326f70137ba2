"""From text as Slack delivers it back to what the person typed."""

import re

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_SCHEME = re.compile(r"^(?:\w+://|mailto:|tel:)")


def as_typed(text: str) -> str:
    # &amp; goes last, so that a typed "&lt;" survives.
    return _MARKUP.sub(_plain, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _plain(markup: re.Match[str]) -> str:
    target, label = markup[1], markup[2]
    if target.startswith("#"):
        is_an_option = markup.string[: markup.start()].rstrip(" =").lower().endswith("channel")
        return target[1:] if is_an_option or not label else f"#{label}"
    if target.startswith(("@", "!")):
        return f"@{(label or target[1:]).lstrip('@')}"
    # Slack makes a link of anything that looks like one, even setup.py, and keeps it as the label.
    if label and _bare(target) == _bare(label):
        return label
    return f"{label} ({target})" if label else target


def _bare(address: str) -> str:
    return _SCHEME.sub("", address.lower()).removesuffix("/")
