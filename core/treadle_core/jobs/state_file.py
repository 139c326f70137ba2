"""The agent's memory between ticks: Markdown under a YAML header."""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from frontmatter.default_handlers import YAMLHandler

from treadle_core.files import read_untrusted, remove
from treadle_core.loop.notes import FRESH_HEADER, AgentStatus, Notes
from treadle_core.text import one_line, straighten

MAX_BYTES = 64_000
MAX_TITLE_CHARACTERS = 120
_READ_KEYS = ("status", "question", "choices")
_STATUSES: dict[str, AgentStatus] = {
    "in-progress": "in-progress",
    "done": "done",
    "blocked": "blocked",
}
_NO_QUESTION = "The agent is blocked, but left no question. Its notes may say why."
_MOST_HEADER_VALUES = 200
_MOST_HEADER_LINES = 30
_UNQUOTED_PROSE = re.compile(r"""(?im)^(question:|title:) +([^\s"'|>#].*(?:\n +\S.*)*)""")
_HEADER_LINE = re.compile(r"""(?i)\s*(-{3,}\s*$|\W*status\W*[:=])""")
_SPARE_HEADERS = re.compile(r"(?i)\A(?:\s*---\nstatus:.*\n(?:question:.*\n)?---$)+", re.MULTILINE)


class BrokenHeader(Exception):
    pass


class _HeaderLoader(yaml.BaseLoader):
    """Leaves every value a string, so `question: no` stays what it says."""

    _values = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        self._values += 1
        if self._values > _MOST_HEADER_VALUES:
            raise BrokenHeader("Its header is too long. Put notes below it.")
        if self.check_event(yaml.AliasEvent):
            raise BrokenHeader("Its header has a YAML alias. Write the value out.")
        return super().compose_node(parent, index)

    def construct_scalar(self, node: Any) -> str:
        # Escapes can spell characters that neither JSON nor a database takes.
        text = str(super().construct_scalar(node))
        return text.encode(errors="replace").decode().replace("\0", "")

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len({str(key).lower() for key in mapping}) < len(node.value):
            raise BrokenHeader("Its header has the same key twice.")
        return mapping


def for_next_tick(notes: Notes) -> str:
    """A status is a claim about one tick, so every tick starts from `in-progress`."""
    try:
        header, body = _split(notes.text)
    except BrokenHeader:
        return f"{FRESH_HEADER}\n{_without_header(notes.text)}\n"
    if notes.status == "in-progress" and notes.problem is None and not _SPARE_HEADERS.match(body):
        return notes.text
    body = _SPARE_HEADERS.sub("", body)
    kept = {key: value for key, value in header.items() if key not in _READ_KEYS}
    dumped = YAMLHandler().export({"status": "in-progress", **kept}, sort_keys=False)
    return f"---\n{dumped}\n---\n\n{body.strip()}\n"


def write_notes(path: Path, text: str) -> None:
    remove(path)
    path.write_text(text, encoding="utf-8")


def read_notes(path: Path, earlier: str) -> Notes:
    written = read_untrusted(path, MAX_BYTES + 1)
    if not written or written.isspace():
        return Notes(text=earlier, problem="It was missing or empty, and has been put back.")
    notes = parse_notes(written[:MAX_BYTES].decode("utf-8-sig", "replace"))
    if len(written) > MAX_BYTES:
        cut = f"It was cut off at {MAX_BYTES:,} bytes. Make it shorter."
        return notes.but(problem=f"{notes.problem} {cut}" if notes.problem else cut)
    return notes


def parse_notes(text: str) -> Notes:
    text = re.sub(r"\r\n?", "\n", text).replace("\0", "")
    try:
        header, _ = _split(text)
        status = _status(header.get("status"))
    except BrokenHeader as problem:
        return Notes(text=text, problem=str(problem))
    given = header.get("title")
    title = one_line(_unquoted(given), MAX_TITLE_CHARACTERS) if isinstance(given, str) else ""
    notes = Notes(text=text, status=status, title=title or None)
    if status != "blocked":
        return notes
    asked = header.get("question")
    question = _unquoted(asked) if isinstance(asked, str) else ""
    offered = header.get("choices")
    choices = (
        [_unquoted(c) for c in offered if isinstance(c, str)] if isinstance(offered, list) else []
    )
    return notes.asking(question or _NO_QUESTION, choices)


@lru_cache(maxsize=4)
def _split(text: str) -> tuple[dict[str, object], str]:
    handler, text = YAMLHandler(), text.lstrip()
    if not handler.detect(text):
        raise BrokenHeader("It does not start with a header between two `---` lines.")
    try:
        raw, body = handler.split(text)
    except ValueError:
        raise BrokenHeader("Its header has no closing `---` line.") from None
    try:
        quoted = _UNQUOTED_PROSE.sub(_quote, raw.replace("\u00a0", " "))
        header = handler.load(quoted, Loader=_HeaderLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise BrokenHeader(f"Its header is not valid YAML: {one_line(str(error), 200)}") from None
    if not isinstance(header, dict):
        raise BrokenHeader("Its header is not made of `key: value` lines.")
    return {key.lower(): value for key, value in header.items()}, body


def _quote(prose: re.Match[str]) -> str:
    """YAML would refuse it at a `: `, and cut it short at a ` #`."""
    return f"{prose[1]} {json.dumps(' '.join(prose[2].split()), ensure_ascii=False)}"


def _unquoted(text: str) -> str:
    return re.sub(r"(?s)\A“([^“”]*)”\Z", r"\1", text.strip())


def _without_header(text: str) -> str:
    """All that a broken header holds is kept as notes, but for its rules and its status."""
    lines = text.strip().split("\n")
    sections = (place for place, line in enumerate(lines) if line.startswith("## "))
    end = min(next(sections, len(lines)), _MOST_HEADER_LINES)
    kept = dict.fromkeys(line for line in lines[:end] if not _HEADER_LINE.match(line))
    return "\n".join([*kept, *lines[end:]]).strip()


def _status(value: object) -> AgentStatus:
    word = straighten(value).strip("\"' ").lower() if isinstance(value, str) else ""
    if status := _STATUSES.get(re.sub("[ _]", "-", word)):
        return status
    found = f"`status: {one_line(word, 40)}`" if word else "no status"
    raise BrokenHeader(f"Its header has {found}. Use in-progress, done or blocked.")
