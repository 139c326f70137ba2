"""What a loop is told of its project's past."""

from datetime import datetime

from treadle_core.features.learning.knowledge import HINTS, MEMORIES, Knowledge, Recalled
from treadle_core.features.learning.lesson_lifecycle import Observed
from treadle_core.features.learning.state import LearningState, Reflect, corrections
from treadle_core.features.learning.store import Lessons, Memories
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec


def recall(memories: Memories, lessons: Lessons, spec: Spec, now: datetime) -> Recalled:
    if spec.project is None:
        return Recalled()
    project = spec.project.scope
    for lesson in lessons.unused(project, now):
        lessons.record(lesson, Observed(kind="unused", loop=""), now)
    relevant = lessons.like(project, spec.goal, 4 * HINTS)
    hints = [lesson for lesson in relevant if lesson.form.stage == "lesson" and not lesson.proposal]
    # Each time that a lesson was learned again, or has held, moves it up one place.
    ranked = sorted(hints, key=lambda lesson: hints.index(lesson) - lesson.repeats - lesson.held)
    return Recalled(
        memories=tuple(memories.like(project, spec.goal, MEMORIES)),
        lessons=tuple(lesson.id for lesson in ranked[:HINTS]),
    )


def knowledge_for(lessons: Lessons, loop: Loop) -> Knowledge:
    if loop.spec.project is None:
        return Knowledge()
    project = loop.spec.project.scope
    # Newest first among equals, so that a rule which was just stated is never crowded out.
    binding = sorted(lessons.at(project, "rule", "guard"), key=lambda one: one.contradictions)
    offered = lessons.among(project, [*loop[LearningState].recalled.lessons])
    if isinstance(loop.next_job, Reflect):
        # A reflector must see what it could be repeating or contradicting.
        evidence = " ".join([*(message.text for message in corrections(loop)), *loop.mishaps])
        related = lessons.like(project, evidence, 2 * HINTS)
        offered = lessons.among(project, [one.id for one in (*offered, *related)])
    hints = (lesson for lesson in offered if lesson.form.stage == "lesson")
    return Knowledge(binding=tuple(binding), hints=tuple(hints))
