"""Reading and writing memories and lessons. Nothing is stored before it has been masked."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from treadle_core.errors import Refused
from treadle_core.masking import Masker
from treadle_core.store.reader import Reader
from treadle_core.store.tables import lesson_events, lessons, memories
from .lessons import (
    RETIRE_AFTER,
    Lesson,
    LessonEvent,
    LessonStage,
    LessonVersion,
    evolve,
    new_lesson,
)
from .search_index import index_of


class Memories:
    def __init__(self, store: Reader) -> None:
        self._connection = store.connection
        self._index = index_of(store.connection, "memories")

    def keep(self, project: str, loop_id: str, memory: str, about: str, mask: Masker) -> None:
        """A loop that ends again replaces its memory. `about` is the text that finds it."""
        same = memories.c.loop_id == loop_id
        number = self._connection.scalar(select(memories.c.id).where(same))
        self._connection.execute(delete(memories).where(same))
        row = {"project": project, "loop_id": loop_id, "text": mask(memory).replace("\0", "")}
        kept = insert(memories).values({"id": number} if number else {})
        stored = self._connection.execute(kept.returning(memories.c.id), row)
        self._index.put(stored.scalar_one(), project, mask(about))

    def like(self, project: str, query: str, most: int) -> list[str]:
        rows = self._index.search(project, query, most)
        found = select(memories.c.id, memories.c.text).where(memories.c.project == project)
        texts = dict(self._connection.execute(found.where(memories.c.id.in_(rows))).all())
        return [texts[row] for row in rows if row in texts]


class Lessons:
    def __init__(self, store: Reader) -> None:
        self._connection = store.connection
        self._index = index_of(store.connection, "lessons")

    def get(self, lesson_id: str) -> Lesson:
        found = self._where(lessons.c.id == _row_of(lesson_id))
        if not found:
            raise Refused(f"There is no lesson “{lesson_id[:40]}”. `rules list` shows their ids.")
        return found[0]

    def among(self, project: str, ids: list[str]) -> list[Lesson]:
        if not ids:
            return []
        found = self._where(lessons.c.project == project, lessons.c.id.in_(map(_row_of, ids)))
        by_id = {lesson.id: lesson for lesson in found}
        return [by_id[one] for one in dict.fromkeys(map(str.upper, ids)) if one in by_id]

    def at(self, project: str | None, *stages: LessonStage) -> list[Lesson]:
        """Newest first. With no project, those of all."""
        scope = [lessons.c.project == project] if project else []
        return self._where(lessons.c.stage.in_(stages), *scope)

    def like(self, project: str, query: str, most: int) -> list[Lesson]:
        return self.among(project, [f"R{row}" for row in self._index.search(project, query, most)])

    def unused(self, project: str, now: datetime) -> list[Lesson]:
        is_old = lessons.c.used_at < (now - RETIRE_AFTER).timestamp()
        return self._where(lessons.c.project == project, lessons.c.stage == "lesson", is_old)

    def add(
        self, project: str, form: LessonVersion, by: str, loop: str | None, now: datetime
    ) -> Lesson:
        row = (self._connection.scalar(select(func.max(lessons.c.id))) or 0) + 1
        lesson = new_lesson(f"R{row}", project, form, by, loop, now)
        self._connection.execute(insert(lessons), {"id": row, "project": project, **_row(lesson)})
        self._index.put(row, project, form.text)
        return lesson

    def record(self, before: Lesson, event: LessonEvent, now: datetime) -> Lesson:
        lesson, row = evolve(before, event, now), _row_of(before.id)
        if lesson != before:
            self._connection.execute(update(lessons).where(lessons.c.id == row), _row(lesson))
            logged = {"lesson_id": row, "at": now.timestamp(), "document": event.model_dump_json()}
            self._connection.execute(insert(lesson_events), logged)
        if lesson.form.text != before.form.text:
            self._index.put(row, lesson.project, lesson.form.text)
        return lesson

    def _where(self, *conditions: ColumnElement[bool]) -> list[Lesson]:
        found = select(lessons.c.document).where(*conditions).order_by(lessons.c.id.desc())
        return list(map(Lesson.model_validate_json, self._connection.scalars(found)))


def _row(lesson: Lesson) -> dict[str, object]:
    return {
        "stage": lesson.form.stage,
        "used_at": lesson.used_at.timestamp(),
        "document": lesson.model_dump_json(),
    }


def _row_of(lesson_id: str) -> int:
    digits = lesson_id.upper().removeprefix("R")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else 0
