"""Slack's encoding of message text: entities, emoji, and links and mentions in angle brackets."""

import re
from collections.abc import Mapping
from xml.sax.saxutils import escape

BROADCASTS = ("here", "channel", "everyone")

# Some endings of file names are also top-level domains, and get linked like any other.
_ENDINGS = "com|org|net|edu|gov|info|io|dev|app|ai|co|py|sh|md|rs"
_HOST = rf"(?:[a-z0-9][\w-]*\.)+(?:{_ENDINGS})(?![\w-]|\.\w)"
_URL_TAIL = r"""[^\s<>|"`]*[^\s<>|"`'.,;:!?)*”’]"""
_LINK = (
    rf"(?P<url>\bhttps?://{_URL_TAIL})"
    rf"|(?<![\w.+/@-])(?P<email>[\w.+-]+@{_HOST})"
    rf"|(?<![\w./@-])(?P<domain>{_HOST}(?:/(?:{_URL_TAIL})?)?)"
)
BARE_LINK = re.compile(_LINK, re.IGNORECASE)
_TYPED = re.compile(rf"{_LINK}|(?<!\w)(?P<name>[@#][\w-]+)|[&<>]", re.IGNORECASE)
# The emoji that can be drawn. Any other name stays as `:name:`.
EMOJI = {
    "+1": "👍",
    "arrow_forward": "▶️",
    "arrows_counterclockwise": "🔄",
    "ballot_box_with_check": "☑️",
    "bell": "🔔",
    "checkered_flag": "🏁",
    "double_vertical_bar": "⏸️",
    "eyes": "👀",
    "hourglass_flowing_sand": "⏳",
    "inbox_tray": "📥",
    "lock": "🔒",
    "mag": "🔍",
    "money_with_wings": "💸",
    "no_entry": "⛔",
    "octagonal_sign": "🛑",
    "page_facing_up": "📄",
    "pencil2": "✏️",
    "question": "❓",
    "raised_hand": "✋",
    "rewind": "⏪",
    "seedling": "🌱",
    "speech_balloon": "💬",
    "twisted_rightwards_arrows": "🔀",
    "warning": "⚠️",
    "white_check_mark": "✅",
    "x": "❌",
    "zzz": "💤",
}
EMOJI_NAME = r"[a-z0-9_+-]+"


def encode(typed: str, mentions: Mapping[str, str]) -> str:
    """Turn what a person typed into what an app receives.

    `mentions` maps a lower-case `@name` or `#name` to its markup.
    """

    def replace(match: re.Match[str]) -> str:
        text = escape(match[0])
        match match.lastgroup:
            case "url":
                return f"<{text}>"
            case "email":
                return f"<mailto:{text}|{text}>"
            case "domain":
                return f"<http://{text}|{text}>"
            case _:
                return mentions.get(text.lower(), text)

    return _TYPED.sub(replace, typed)


def glyph(name: str) -> str:
    return EMOJI.get(name, f":{name}:")


def with_glyphs(text: str) -> str:
    return re.sub(f":({EMOJI_NAME}):", lambda match: glyph(match[1]), text)
