"""Runs a reviewer or a critic, and reads its answer."""

from collections.abc import Iterator

from treadle_core.agents.result_file import InvalidResultFile
from treadle_core.forges.markdown import quoted
from treadle_core.jobs.consult_agent import consulting
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import DescriptionPart, JobHooks, PromptSection
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import AgentEnd, Crashed, Failed, Outcome
from treadle_core.loop.states import Job
from treadle_core.workspace.layout import Workspace
from .finding_locations import FindingLocator
from .prompts import CRITIC, REVIEWER, for_a_critic, for_a_reviewer, for_the_worker
from .result_file import objects, read_advice, read_verdict
from .state import Advised, Critique, Review, Reviewed, level_of, present_round
from .verdicts import Advice


class ReviewJobs(JobHooks):
    def run(self, ctx: JobContext, job: Job) -> Outcome | None:
        if isinstance(job, Critique):
            return _critique(ctx)
        return _review(ctx) if isinstance(job, Review) else None

    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        return for_the_worker(ctx.loop)

    def describe(self, loop: Loop) -> Iterator[tuple[DescriptionPart, str]]:
        yield "Verdicts", f"Review level: {level_of(loop).name}."
        if loop.proof and loop.proof.concerns:
            yield "Verdicts", "Concerns that were put to the reviewers:"
            yield "Verdicts", quoted("\n".join(f"- {concern}" for concern in loop.proof.concerns))
        if (review := present_round(loop)) is None:
            return
        said = ", ".join(verdict.decision for verdict in review.verdicts) or "no verdict"
        yield "Verdicts", f"Round {review.number}: {said}."
        if found := [*review.findings, *(note for one in review.verdicts for note in one.notes)]:
            yield "Verdicts", quoted("\n".join(f"- {f.path}:{f.line}: {f.text}" for f in found))
        if review.overruled == "accept":
            yield "Verdicts", "An operator accepted it in the reviewers' place."


def _review(ctx: JobContext) -> Reviewed:
    loop = ctx.loop
    locator = FindingLocator(ctx.checkpoints, loop.base, loop.commit)
    with consulting(ctx, REVIEWER, for_a_reviewer(ctx)) as (end, _, answer):
        is_against = objects(Workspace(ctx.workspace.proof.path).result_file)
        if answer is None:
            return Reviewed(end=end, trouble=_trouble(end), objects=is_against)
        try:
            return Reviewed(end=end, verdict=read_verdict(answer, locator))
        except InvalidResultFile as invalid:
            return Reviewed(end=end, trouble=str(invalid), objects=is_against)


def _critique(ctx: JobContext) -> Advised:
    tick = ctx.loop.budget.ticks
    with consulting(ctx, CRITIC, for_a_critic(ctx)) as (end, printed, answer):
        advice = read_advice(answer, printed, tick) if answer else Advice(tick=tick)
        return Advised(end=end, advice=advice)


def _trouble(end: AgentEnd) -> str:
    if isinstance(end, Crashed | Failed):
        return end.detail
    return "It ran out of time." if end.kind == "timed_out" else "It was cut off."
