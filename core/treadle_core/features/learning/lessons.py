"""A lesson: first a hint, then a standing instruction, and at last enforced by code."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime

from treadle_core.features.learning.guards import Guard
from treadle_core.frozen import Frozen

LessonStage = Literal["lesson", "rule", "guard", "retired"]

MAX_CHARACTERS = 500
LOOPS_FOR_A_RULE = 3
USES_FOR_A_GUARD = 10
LOOPS_FOR_A_GUARD = 3
QUIET_TIME = timedelta(days=30)
RETIRE_AFTER = timedelta(days=60)


class LessonVersion(Frozen):
    """All of a lesson that a change can alter, and so all that a revert brings back."""

    text: str
    stage: LessonStage = "lesson"
    # An operator wrote these very words, or has clicked to accept them.
    vouched: bool = False
    # In force only at the stage of that name. Before it, this is a suggestion.
    guard: Guard | None = None


class Receipt(Frozen):
    at: AwareDatetime
    by: str
    what: str
    # None where the change can be reverted no further.
    before: LessonVersion | None


class Proposal(Frozen):
    """Other words for a lesson, which only an operator can put in its place."""

    kind: Literal["rewording", "contradiction"]
    text: str
    evidence: str


class Lesson(Frozen):
    id: str
    project: str
    form: LessonVersion
    source_loop: str | None
    used_at: AwareDatetime
    # Rises with each change or proposal, so that a stale button is refused.
    version: int = 0
    receipts: tuple[Receipt, ...] = ()
    proposal: Proposal | None = None
    # Ticks that had it in their prompt, and the latest of their loops.
    applied: int = 0
    applied_in: tuple[str, ...] = ()
    # Loops that had it in a prompt and ended as done, in all and since it last fell.
    held: int = 0
    held_in: tuple[str, ...] = ()
    contradictions: int = 0
    # How often it was learned again. That makes it likelier to be offered, and no more trusted.
    repeats: int = 0
    reversed_at: AwareDatetime | None = None

    @property
    def confidence(self) -> float:
        return (self.held + 1) / (self.held + 2 * self.contradictions + 2)

    @property
    def has_earned_a_rule(self) -> bool:
        return self.form.stage == "lesson" and len(self.held_in) >= LOOPS_FOR_A_RULE

    def why_no_guard(self, now: datetime) -> str | None:
        if self.reversed_at and now < (until := self.reversed_at + QUIET_TIME):
            return f"it was reversed lately, and must stand until {until:%-d %b %Y}"
        if self.applied < USES_FOR_A_GUARD or len(self.applied_in) < LOOPS_FOR_A_GUARD:
            return (
                f"it must have applied {USES_FOR_A_GUARD} times in {LOOPS_FOR_A_GUARD} loops, "
                f"and so far has {self.applied} in {len(self.applied_in)}"
            )
        return None

    def offer(self, now: datetime) -> Literal["rule", "guard"] | None:
        """The stage that one click would take it to, if it has earned that."""
        if self.has_earned_a_rule:
            return "rule"
        is_ready = self.form.stage == "rule" and self.form.guard and not self.why_no_guard(now)
        return "guard" if is_ready else None
