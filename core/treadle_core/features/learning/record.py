"""What a change to a loop teaches its project. It is stored in the same transaction."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from treadle_core.features.learning.knowledge import MEMORY_CHARACTERS, Draft, LessonChange
from treadle_core.features.learning.lesson_lifecycle import TREADLE, Observation, Observed, Proposed
from treadle_core.features.learning.lessons import Lesson, LessonVersion, Proposal
from treadle_core.features.learning.state import (
    LearningState,
    Reflected,
    corrections,
    operators_corrections,
)
from treadle_core.features.learning.store import Lessons, Memories
from treadle_core.features.learning.text_heuristics import Relation, is_word_for_word, relation
from treadle_core.loop.events import Event, Finished
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.outcomes import Ticked
from treadle_core.masking import Masker
from treadle_core.text import head, one_line

_NEIGHBOURS = 10
_MOST_NEWS = 8


@dataclass(frozen=True)
class LessonRecorder:
    memories: Memories
    lessons: Lessons
    mask: Masker
    now: datetime
    project: str

    def of(self, before: Loop, event: Event, after: Loop) -> Loop:
        """The loop, with what its last post should say."""
        news = [] if before.has_ended and not after.has_ended else [*after[LearningState].learned]
        match event:
            # An agent can start children at will, so they are no evidence.
            case Finished(outcome=Ticked(lessons_used=used)) if (
                after.budget.ticks > before.budget.ticks
                and (after.parent in (None, root_id(after.id)))
            ):
                for lesson in self.lessons.among(self.project, [*used]):
                    self._observe(lesson, "applied", after)
            case Finished(outcome=Reflected(drafts=drafts)):
                news += [self._take_in(draft, before) for draft in drafts]
        if after.has_ended and not before.has_ended and after.leaves_work:
            self._remember(after)
            news += self._look_back(after, told={item.lesson.id for item in news})
        return after.having(after[LearningState].but(learned=tuple(news[:_MOST_NEWS])))

    def _remember(self, loop: Loop) -> None:
        goal, notes = self.mask(loop.spec.goal), self.mask(loop.notes.written)
        how = "done, verified" if loop.is_verified else loop.state.kind
        opening = f"Goal: {one_line(goal, 200)}\nEnded: {how}, after {loop.budget.ticks} ticks\n"
        memory = head(opening + notes, MEMORY_CHARACTERS).strip()
        self.memories.keep(
            self.project, loop.id, memory, f"{goal[:1_000]}\n{notes[:1_000]}", self.mask
        )

    def _look_back(self, loop: Loop, told: set[str]) -> Iterator[LessonChange]:
        for earlier in self.lessons.among(self.project, [*loop[LearningState].lessons_used]):
            has_held = loop.state.kind == "done" and earlier.proposal is None
            lesson = self._observe(earlier, "held", loop) if has_held else earlier
            if lesson.form.stage != earlier.form.stage:
                yield LessonChange(what="became_a_rule", lesson=lesson)
            elif lesson.offer(self.now) and lesson.id not in told:
                yield LessonChange(what="offer", lesson=lesson)

    def _take_in(self, draft: Draft, loop: Loop) -> LessonChange:
        known, related = self._related_of(draft)
        if known is None:
            typed = (one.text for one in operators_corrections(loop) if not one.was_offered)
            is_theirs = any(is_word_for_word(draft.text, text) for text in typed)
            form = LessonVersion(text=draft.text, vouched=is_theirs, guard=draft.guard)
            return LessonChange(
                what="learned",
                lesson=self.lessons.add(self.project, form, TREADLE, loop.id, self.now),
            )
        if related == "same":
            return LessonChange(what="repeated", lesson=self._observe(known, "repeated", loop))
        lesson = known
        # A reflector's opinion alone moves nothing. An operator must have said something.
        if related == "opposite" and operators_corrections(loop):
            lesson = self._observe(known, "contradicted", loop)
        said = [message.text for message in corrections(loop)] or [*loop.mishaps]
        proposal = Proposal(
            kind="contradiction" if related == "opposite" else "rewording",
            text=draft.text,
            evidence=head(self.mask("\n".join(said[-3:])), 600),
        )
        lesson = self.lessons.record(lesson, Proposed(loop=loop.id, proposal=proposal), self.now)
        return LessonChange(
            what="fell" if lesson.form.stage != known.form.stage else "proposal", lesson=lesson
        )

    def _related_of(self, draft: Draft) -> tuple[Lesson | None, Relation | None]:
        claimed: dict[Relation, str | None] = {
            "opposite": draft.contradicts,
            "variant": draft.rewords,
            "same": draft.same_as,
        }
        for claim, lesson_id in claimed.items():
            if lesson_id and (named := self.lessons.among(self.project, [lesson_id])):
                return named[0], claim
        for lesson in self.lessons.like(self.project, draft.text, _NEIGHBOURS):
            related = relation(draft.text, lesson.form.text)
            if related == "same" or (related and lesson.form.stage != "retired"):
                return lesson, related
        return None, None

    def _observe(self, lesson: Lesson, kind: Observation, loop: Loop) -> Lesson:
        return self.lessons.record(lesson, Observed(kind=kind, loop=root_id(loop.id)), self.now)
