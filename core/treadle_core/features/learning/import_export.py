"""Rules as a Markdown list that is fit for an AGENTS.md."""

import re
from collections.abc import Iterable, Iterator

from pydantic import TypeAdapter, ValidationError

from treadle_core.errors import Refused
from treadle_core.features.learning.guards import Guard
from treadle_core.features.learning.lessons import LessonVersion

_ITEM = re.compile(r"(?m)^ {0,3}(?:[-*+]|\d+[.)])[ \t]+(\S.*(?:\n[ \t]+(?![-*+] )\S.*)*)")
_FENCED = re.compile(r"(?ms)^ *```.*?^ *```")
_GUARD = re.compile(r"<!-- guard (\{.*\}) -->")


def export_rules(forms: Iterable[LessonVersion]) -> str:
    """A guard travels in a comment, which people and agents can ignore."""
    lines = ["## Rules", ""]
    for form in forms:
        lines.append(f"- {form.text}")
        if form.stage == "guard" and form.guard:
            written = form.guard.model_dump_json().replace(">", r"\u003e")
            lines.append(f"  <!-- guard {written} -->")
    return "\n".join(lines) + "\n"


def import_rules(markdown: str) -> Iterator[tuple[str, Guard | None]]:
    """Each list item outside code blocks."""
    for item in _ITEM.findall(_FENCED.sub("", markdown.replace("\r\n", "\n"))):
        written, text = _GUARD.search(item), " ".join(_GUARD.sub("", item).split())
        try:
            yield text, TypeAdapter(Guard).validate_json(written[1]) if written else None
        except ValidationError:
            raise Refused(f"The guard under “{text[:60]}” is not one that Treadle knows.") from None
