"""The result file of a reflector."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from treadle_core.agents.result_file import InvalidResultFile, read_answer
from treadle_core.errors import Refused
from treadle_core.features.learning.guards import Guard, try_out
from treadle_core.features.learning.knowledge import Draft
from treadle_core.features.learning.lessons import MAX_CHARACTERS
from treadle_core.features.learning.text_heuristics import is_chatter

MAX_DRAFTS = 3


class _Reflection(BaseModel):
    lessons: list[JsonValue] = Field(default_factory=list)


class _Lesson(BaseModel):
    text: str = Field(max_length=MAX_CHARACTERS)
    contradicts: str | None = None
    rewords: str | None = None
    same_as: str | None = None
    guard: JsonValue = None
    bad: str | None = None
    good: str | None = None


def read_drafts(file: Path) -> tuple[Draft, ...]:
    """What cannot be used is left out."""
    drafts = []
    with suppress(InvalidResultFile):
        for given in read_answer(file, _Reflection).lessons[:MAX_DRAFTS]:
            with suppress(ValidationError):
                lesson = _Lesson.model_validate(given)
                kin = lesson.model_dump(include={"contradicts", "rewords", "same_as"})
                drafts.append(
                    Draft(text=" ".join(lesson.text.split()), guard=_guard(lesson), **kin)
                )
    return tuple(draft for draft in drafts if not is_chatter(draft.text))


def _guard(lesson: _Lesson) -> Guard | None:
    if lesson.bad and lesson.good:
        with suppress(ValidationError, Refused):
            guard: Guard = TypeAdapter(Guard).validate_python(lesson.guard)
            try_out(guard, lesson.bad, lesson.good)
            return guard
    return None
