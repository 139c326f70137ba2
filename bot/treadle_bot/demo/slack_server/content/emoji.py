"""The emoji that can be drawn. Any other name stays as `:name:`."""

import re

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
NAME = r"[a-z0-9_+-]+"


def glyph(name: str) -> str:
    return EMOJI.get(name, f":{name}:")


def with_glyphs(text: str) -> str:
    return re.sub(f":({NAME}):", lambda match: glyph(match[1]), text)
