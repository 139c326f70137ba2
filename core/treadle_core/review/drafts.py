"""The result file of a reflector."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from treadle_core.agents.result_file import Nonsense, read_answer
from treadle_core.learning.guards import Guard, try_out
from treadle_core.learning.knowledge import Draft
from treadle_core.learning.lessons import MAX_CHARACTERS
from treadle_core.learning.wording import is_chatter
from treadle_core.refusal import Refused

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
    with suppress(Nonsense):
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
