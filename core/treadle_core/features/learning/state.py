"""What a loop and its jobs are told of the project's past, and what the loop has taught."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from decimal import Decimal
from typing import Literal, Self

from treadle_core.frozen import Frozen
from treadle_core.loop.events import Event
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.notes import Message
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.states import ClosingJob
from .guards import Guard, RunAfter
from .lessons import Lesson
from .text_heuristics import is_chatter

MEMORIES, MEMORY_CHARACTERS = 3, 900
HINTS, HINT_CHARACTERS = 5, 1_500
RULES, RULE_CHARACTERS = 30, 4_000
_MOST_TO_SPEND = Decimal("0.50")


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


class ReflectionCursor(Frozen):
    """How far a reflector has read."""

    ticks: int = 0
    message: int = 0


class LearningState(LoopPart):
    recalled: Recalled = Recalled()
    lessons_used: tuple[str, ...] = ()
    reflected_after: ReflectionCursor = ReflectionCursor()
    learned: tuple[LessonChange, ...] = ()
    # Its last job when a guard was added. Only a later proof has looked at that guard.
    guard_added_after: int | None = None

    def inherited(self, source: Loop) -> Self:
        """Recalling afresh would bring up the very ticks that a fork leaves behind."""
        cursor = ReflectionCursor(message=source.messages_ever)
        return type(self)(recalled=self.recalled, reflected_after=cursor)

    def adopting(self, other: Self) -> Self:
        return self.but(lessons_used=other.lessons_used)


def corrections(loop: Loop) -> list[Message]:
    """The messages that say something, since the last reflection."""
    since = loop[LearningState].reflected_after.message
    return [one for one in loop.messages if one.number > since and not is_chatter(one.text)]


def operators_corrections(loop: Loop) -> list[Message]:
    """A message that came over MCP was written by an agent."""
    return [one for one in corrections(loop) if not one.sender.startswith("mcp:")]


class GuardAdded(Event):
    kind: Literal["guard_added"] = "guard_added"


class Reflect(ClosingJob):
    """Draws lessons from a loop."""

    kind: Literal["reflect"] = "reflect"
    role = "reflector"
    # The ending waits for it.
    time_limit = timedelta(minutes=3)

    def allowance(self, left: Decimal) -> Decimal:
        return min(left, _MOST_TO_SPEND)


class Reflected(Outcome):
    kind: Literal["reflected"] = "reflected"
    ran_an_agent = True
    drafts: tuple[Draft, ...] = ()
