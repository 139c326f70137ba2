"""What a loop has been told of its project's past, and what it has taught."""

from datetime import timedelta
from decimal import Decimal
from typing import Literal, Self

from treadle_core.features.learning.knowledge import Draft, LessonChange, Recalled
from treadle_core.features.learning.text_heuristics import is_chatter
from treadle_core.frozen import Frozen
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.notes import Message
from treadle_core.loop.outcomes import Outcome
from treadle_core.loop.states import ClosingJob

_MOST_TO_SPEND = Decimal("0.50")


class ReflectionCursor(Frozen):
    """How far a reflector has read."""

    ticks: int = 0
    message: int = 0


class LearningState(LoopPart):
    recalled: Recalled = Recalled()
    lessons_used: tuple[str, ...] = ()
    reflected_after: ReflectionCursor = ReflectionCursor()
    learned: tuple[LessonChange, ...] = ()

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
