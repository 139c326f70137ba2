"""What of a project's learning goes into one run of an agent, and what comes back from it."""

from collections.abc import Iterable, Iterator
from typing import Literal

from treadle_core.features.learning.guards import Guard, RunAfter
from treadle_core.features.learning.lessons import Lesson
from treadle_core.frozen import Frozen

MEMORIES, MEMORY_CHARACTERS = 3, 900
HINTS, HINT_CHARACTERS = 5, 1_500
RULES, RULE_CHARACTERS = 30, 4_000


class Recalled(Frozen):
    """Looked up once, when a loop starts."""

    memories: tuple[str, ...] = ()
    lessons: tuple[str, ...] = ()


class Knowledge(Frozen):
    """Looked up for each job, so that a change reaches loops under way."""

    # Rules and guards, most trusted first.
    binding: tuple[Lesson, ...] = ()
    hints: tuple[Lesson, ...] = ()

    @property
    def guards(self) -> list[tuple[Lesson, Guard]]:
        in_force = (lesson for lesson in self.binding if lesson.form.stage == "guard")
        return [(lesson, lesson.form.guard) for lesson in in_force if lesson.form.guard]

    def rules_to_state(self, *, can_block: bool) -> list[Lesson]:
        """A guard that can block this agent's calls explains itself when it does."""
        silent = {
            one.id for one, guard in self.guards if can_block and not isinstance(guard, RunAfter)
        }
        stated = (lesson for lesson in self.binding if lesson.id not in silent)
        return list(_within(stated, RULES, RULE_CHARACTERS))

    @property
    def hints_to_state(self) -> list[Lesson]:
        return list(_within(self.hints, HINTS, HINT_CHARACTERS))


class Draft(Frozen):
    """A lesson as a reflector words it."""

    text: str
    contradicts: str | None = None
    rewords: str | None = None
    same_as: str | None = None
    guard: Guard | None = None


class LessonChange(Frozen):
    """Something about a lesson that a loop's last post tells."""

    what: Literal["learned", "repeated", "became_a_rule", "fell", "proposal", "offer"]
    lesson: Lesson


def _within(lessons: Iterable[Lesson], most: int, characters: int) -> Iterator[Lesson]:
    for lesson in lessons:
        if most and len(lesson.form.text) <= characters:
            most, characters = most - 1, characters - len(lesson.form.text)
            yield lesson
