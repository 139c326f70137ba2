"""Recalls memories and lessons for each new loop and job, and records what each loop teaches."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from treadle_core.config.settings import Settings
from treadle_core.engine.hooks import Service
from treadle_core.loop.events import Event, Finished
from treadle_core.loop.model import Loop, root_id
from treadle_core.loop.outcomes import Ticked
from treadle_core.loop.spec import Spec
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer
from treadle_core.text import head, one_line
from .job_input import LearningInput
from .lessons import TREADLE, Lesson, LessonVersion, Observation, Observed, Proposal, Proposed
from .state import (
    HINTS,
    MEMORIES,
    MEMORY_CHARACTERS,
    Draft,
    Knowledge,
    LearningState,
    LessonChange,
    Recalled,
    Reflect,
    Reflected,
    corrections,
    operators_corrections,
)
from .store import Lessons, Memories
from .text_heuristics import Relation, is_word_for_word, relation

if TYPE_CHECKING:
    from treadle_core.jobs.job_input import JobInput

_NEIGHBOURS = 10
_MOST_NEWS = 8


class LearningService(Service):
    def on_create(self, store: Writer, loop: Loop) -> Loop:
        recalled = recall(store, loop.spec)
        return loop.having(LearningState(recalled=recalled))

    def add_to_input(self, store: Reader, job_input: "JobInput", settings: Settings) -> "JobInput":
        knowledge = knowledge_for(Lessons(store), job_input.loop)
        return job_input.having(LearningInput(knowledge=knowledge))

    def before_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> Loop:
        if after.spec.project is None or not event.is_news:
            return after
        return LessonRecorder(store, after.spec.project.scope).record(before, event, after)


def recall(store: Writer, spec: Spec) -> Recalled:
    if spec.project is None:
        return Recalled()
    project, lessons = spec.project.scope, Lessons(store)
    for lesson in lessons.unused(project, store.now):
        lessons.record(lesson, Observed(kind="unused", loop=""), store.now)
    relevant = lessons.like(project, spec.goal, 4 * HINTS)
    hints = [lesson for lesson in relevant if lesson.form.stage == "lesson" and not lesson.proposal]
    # Each time that a lesson was learned again, or has held, moves it up one place.
    ranked = sorted(hints, key=lambda lesson: hints.index(lesson) - lesson.repeats - lesson.held)
    return Recalled(
        memories=tuple(Memories(store).like(project, spec.goal, MEMORIES)),
        lessons=tuple(lesson.id for lesson in ranked[:HINTS]),
    )


def knowledge_for(lessons: Lessons, loop: Loop) -> Knowledge:
    if loop.spec.project is None:
        return Knowledge()
    project = loop.spec.project.scope
    offered = lessons.among(project, [*loop[LearningState].recalled.lessons])
    if isinstance(loop.next_job, Reflect):
        # A reflector must see what it could be repeating or contradicting.
        evidence = " ".join([*(message.text for message in corrections(loop)), *loop.mishaps])
        related = lessons.like(project, evidence, 2 * HINTS)
        offered = lessons.among(project, [one.id for one in (*offered, *related)])
    hints = (lesson for lesson in offered if lesson.form.stage == "lesson")
    return Knowledge(binding=binding_in(lessons, project), hints=tuple(hints))


def binding_in(lessons: Lessons, project: str) -> tuple[Lesson, ...]:
    """Newest first among equals, so that a rule which was just stated is never crowded out."""
    return tuple(sorted(lessons.at(project, "rule", "guard"), key=lambda one: one.contradictions))


def crowded_out(lessons: Lessons, project: str) -> list[Lesson]:
    """The rules and guards that a prompt has no room for."""
    binding = binding_in(lessons, project)
    stated = Knowledge(binding=binding).rules_to_state(can_block=False)
    return [one for one in binding if one not in stated]


class LessonRecorder:
    """Stores what a change to a loop teaches its project, in the same transaction."""

    def __init__(self, store: Writer, project: str) -> None:
        self.memories, self.lessons = Memories(store), Lessons(store)
        self.mask, self.now = store.mask, store.now
        self.project = project

    def record(self, before: Loop, event: Event, after: Loop) -> Loop:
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
                news += [self._add_draft(draft, before) for draft in drafts]
        if after.has_ended and not before.has_ended and after.leaves_work:
            self._remember(after)
            news += self._credit_used_lessons(after, told={item.lesson.id for item in news})
        return after.having(after[LearningState].but(learned=tuple(news[:_MOST_NEWS])))

    def _remember(self, loop: Loop) -> None:
        goal, notes = self.mask(loop.spec.goal), self.mask(loop.notes.written)
        how = "done, verified" if loop.is_verified else loop.state.kind
        opening = f"Goal: {one_line(goal, 200)}\nEnded: {how}, after {loop.budget.ticks} ticks\n"
        memory = head(opening + notes, MEMORY_CHARACTERS).strip()
        about = f"{goal[:1_000]}\n{notes[:1_000]}"
        self.memories.keep(self.project, loop.id, memory, about, self.mask)

    def _credit_used_lessons(self, loop: Loop, told: set[str]) -> Iterator[LessonChange]:
        for earlier in self.lessons.among(self.project, [*loop[LearningState].lessons_used]):
            has_held = loop.state.kind == "done" and earlier.proposal is None
            lesson = self._observe(earlier, "held", loop) if has_held else earlier
            if lesson.form.stage != earlier.form.stage:
                yield LessonChange(what="became_a_rule", lesson=lesson)
            elif lesson.offer(self.now) and lesson.id not in told:
                yield LessonChange(what="offer", lesson=lesson)

    def _add_draft(self, draft: Draft, loop: Loop) -> LessonChange:
        known, related = self._related_lesson(draft)
        if known is None:
            typed = (one.text for one in operators_corrections(loop) if not one.was_offered)
            is_theirs = any(is_word_for_word(draft.text, text) for text in typed)
            form = LessonVersion(text=draft.text, vouched=is_theirs, guard=draft.guard)
            added = self.lessons.add(self.project, form, TREADLE, loop.id, self.now)
            return LessonChange(what="learned", lesson=added)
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
        was_demoted = lesson.form.stage != known.form.stage
        return LessonChange(what="fell" if was_demoted else "proposal", lesson=lesson)

    def _related_lesson(self, draft: Draft) -> tuple[Lesson | None, Relation | None]:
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
