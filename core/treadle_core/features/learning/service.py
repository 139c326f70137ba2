"""Recalls for each new loop and each job, and records what each change teaches."""

from treadle_core.config.settings import Settings
from treadle_core.engine.hooks import Service
from treadle_core.features.learning.job import LearningInput
from treadle_core.features.learning.recall import knowledge_for, recall
from treadle_core.features.learning.record import LessonRecorder
from treadle_core.features.learning.state import LearningState
from treadle_core.features.learning.store import Lessons, Memories
from treadle_core.jobs.job_input import JobInput
from treadle_core.loop.events import Event
from treadle_core.loop.model import Loop
from treadle_core.store.reader import Reader
from treadle_core.store.writer import Writer


class LearningService(Service):
    def on_create(self, store: Writer, loop: Loop) -> Loop:
        recalled = recall(Memories(store), Lessons(store), loop.spec, store.now)
        return loop.having(LearningState(recalled=recalled))

    def add_to_input(self, store: Reader, job_input: JobInput, settings: Settings) -> JobInput:
        knowledge = knowledge_for(Lessons(store), job_input.loop)
        return job_input.having(LearningInput(knowledge=knowledge))

    def before_save(self, store: Writer, before: Loop, event: Event, after: Loop) -> Loop:
        if after.spec.project is None or not event.is_news:
            return after
        tables = Memories(store), Lessons(store)
        recorder = LessonRecorder(*tables, store.mask, store.now, after.spec.project.scope)
        return recorder.of(before, event, after)
