"""The agent's memory between ticks: Markdown under a YAML header."""

import re
from pathlib import Path

import yaml
from frontmatter.default_handlers import YAMLHandler

from treadle_core.excerpts import head, one_line
from treadle_core.loop.notes import Notes, Status
from treadle_core.typography import straighten
from treadle_core.workspace.places import read_untrusted, remove

MAX_BYTES = 64_000
MAX_QUESTION_CHARACTERS = 2_000
_FRESH_HEADER = "---\nstatus: in-progress\n---\n"
_STATUSES: dict[str, Status] = {"in-progress": "in-progress", "done": "done", "blocked": "blocked"}
_NO_QUESTION = "The agent is blocked, but left no question. Its notes may say why."


class BrokenHeader(Exception):
    pass


def first_notes(goal: str) -> Notes:
    # Quoted, so that nothing in a goal can pass for a line of the header.
    quoted = "\n".join(f"> {line}" for line in head(goal, 2_000).splitlines())
    sections = f"## Goal\n{quoted}\n\n## Progress\n\n## Next Action\n\n## Notes\n"
    return Notes(text=f"{_FRESH_HEADER}\n{sections}")


def for_next_tick(notes: Notes) -> str:
    """A status is a claim about one tick, so every tick starts from `in-progress`."""
    try:
        header, body = _split(notes.text)
    except BrokenHeader:
        return f"{_FRESH_HEADER}\n{notes.text}"
    if notes.status == "in-progress" and notes.problem is None:
        return notes.text
    kept = {key: value for key, value in header.items() if key not in ("status", "question")}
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
        return notes.but(problem=f"It was cut off at {MAX_BYTES:,} bytes. Make it shorter.")
    return notes


def parse_notes(text: str) -> Notes:
    text = text.replace("\r\n", "\n").replace("\0", "")
    try:
        header, _ = _split(text)
        status = _status(header.get("status"))
    except BrokenHeader as problem:
        return Notes(text=text, problem=str(problem))
    if status != "blocked":
        return Notes(text=text, status=status)
    asked = header.get("question")
    question = head(asked.strip(), MAX_QUESTION_CHARACTERS) if isinstance(asked, str) else ""
    return Notes(text=text, status=status, question=question or _NO_QUESTION)


def _split(text: str) -> tuple[dict[str, object], str]:
    handler, text = YAMLHandler(), text.lstrip()
    try:
        if not handler.detect(text):
            raise BrokenHeader("It does not start with a header between two `---` lines.")
        raw, body = handler.split(text)
        # BaseLoader leaves every value a string, so `question: no` stays what it says.
        header = handler.load(raw, Loader=yaml.BaseLoader)
    except ValueError:
        raise BrokenHeader("Its header has no closing `---` line.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise BrokenHeader(f"Its header is not valid YAML: {one_line(str(error), 200)}") from None
    if not isinstance(header, dict):
        raise BrokenHeader("Its header is not made of `key: value` lines.")
    return {key.lower(): value for key, value in header.items()}, body


def _status(value: object) -> Status:
    word = straighten(value).strip("\"' ").lower() if isinstance(value, str) else ""
    if status := _STATUSES.get(re.sub("[ _]", "-", word)):
        return status
    found = f"`status: {one_line(word, 40)}`" if word else "no status"
    raise BrokenHeader(f"Its header has {found}. Use in-progress, done or blocked.")
