"""Gives each job the project's rules and guards, runs the reflector, and reads its result."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field, JsonValue, TypeAdapter, ValidationError

from treadle_core.agents.protocol import AgentRun
from treadle_core.agents.result_file import InvalidResultFile, read_answer
from treadle_core.errors import Refused
from treadle_core.jobs.consult_agent import consulting
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import JobHooks, PromptSection
from treadle_core.loop.evidence import Proof
from treadle_core.loop.outcomes import Outcome, Ticked
from treadle_core.loop.states import Job
from treadle_core.proof.prover import Prover
from treadle_core.workspace.check_runner import CheckRunner
from .guard_violations import GuardedTools, breaches
from .guards import Guard, try_out
from .job_input import LearningInput
from .lessons import MAX_CHARACTERS, Lesson
from .prompts import REFLECTOR, for_a_reflector, what_is_known
from .state import Draft, Knowledge, Reflect, Reflected
from .text_heuristics import is_chatter

MAX_DRAFTS = 3


class LearningJobs(JobHooks):
    def run(self, ctx: JobContext, job: Job) -> Outcome | None:
        if not isinstance(job, Reflect):
            return None
        material = for_a_reflector(ctx.loop, _knowledge(ctx))
        with consulting(ctx, REFLECTOR, material, needs_setup=False) as (_, _, answer):
            drafts = _read_drafts(answer) if answer else ()
        return Reflected(drafts=tuple(one for one in drafts if ctx.mask.model(one) == one))

    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        return what_is_known(ctx.loop, *_stated(ctx))

    def equip(self, ctx: JobContext, agent_run: AgentRun) -> AgentRun:
        knowledge = _knowledge(ctx)
        return replace(agent_run, guard=GuardedTools(knowledge)) if knowledge.guards else agent_run

    def add_to_tick(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        return ticked.but(lessons_used=tuple(one.id for kind in _stated(ctx) for one in kind))

    def after_check(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        broken = _breaches(ctx, ctx.runner, ticked.checkpoint.commit)
        return ticked.but(breaches=(*ticked.breaches, *broken))

    def examine(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        if not _knowledge(ctx).guards:
            return proof
        prover.hold(proof.commit)
        return proof.but(breaches=_breaches(ctx, prover.runner, proof.commit))


def _knowledge(ctx: JobContext) -> Knowledge:
    return ctx.input[LearningInput].knowledge


def _stated(ctx: JobContext) -> tuple[list[Lesson], list[Lesson]]:
    """The rules and the hints that go into a prompt."""
    knowledge = _knowledge(ctx)
    return knowledge.rules_to_state(can_block=ctx.input.can_block), knowledge.hints_to_state


def _breaches(ctx: JobContext, runner: CheckRunner, commit: str) -> tuple[str, ...]:
    return breaches(runner, _knowledge(ctx), ctx.loop.base, commit)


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


def _read_drafts(file: Path) -> tuple[Draft, ...]:
    """Reads a reflector's result file. What cannot be used is left out."""
    drafts = []
    with suppress(InvalidResultFile):
        for given in read_answer(file, _Reflection).lessons[:MAX_DRAFTS]:
            with suppress(ValidationError):
                lesson = _Lesson.model_validate(given)
                text = " ".join(lesson.text.split())
                relations = lesson.model_dump(include={"contradicts", "rewords", "same_as"})
                drafts.append(Draft(text=text, guard=_guard(lesson), **relations))
    return tuple(draft for draft in drafts if not is_chatter(draft.text))


def _guard(lesson: _Lesson) -> Guard | None:
    if lesson.bad and lesson.good:
        with suppress(ValidationError, Refused):
            guard: Guard = TypeAdapter(Guard).validate_python(lesson.guard)
            try_out(guard, lesson.bad, lesson.good)
            return guard
    return None
