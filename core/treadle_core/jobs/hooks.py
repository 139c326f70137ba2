"""Where a feature's work meets the job process."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from treadle_core.agents.protocol import AgentRun
from treadle_core.loop.evidence import CheckRun, Proof
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Outcome, Prepared, Ticked
from treadle_core.loop.states import Job
from treadle_core.proof.prover import Prover
from .context import JobContext
from .markdown import section

# `rules` go to every role, `background` and `news` to the worker, `evidence` to those who judge.
Place = Literal["rules", "background", "news", "evidence"]
DescriptionPart = Literal["Title", "Closes", "Proof", "Verdicts"]


class PromptSection(NamedTuple):
    place: Place
    title: str
    text: str


class JobHooks:
    """Features are asked in turn. Where a hook may return None, the first answer stands."""

    def run(self, ctx: JobContext, job: Job) -> Outcome | None:
        """Carries out one of the feature's own jobs."""
        return None

    def sections(self, ctx: JobContext) -> Iterable[PromptSection]:
        return ()

    def how_done_is_proved(self, loop: Loop) -> str | None:
        """For the worker's prompt, where it is not by the check alone."""
        return None

    def describe(self, loop: Loop) -> Iterable[tuple[DescriptionPart, str]]:
        """Paragraphs of Markdown for a description of the loop's change."""
        return ()

    def equip(self, ctx: JobContext, agent_run: AgentRun) -> AgentRun:
        """Gives an agent tools, guards or variables."""
        return agent_run

    def start_from(self, ctx: JobContext) -> str | None:
        """Fetches the commit that is to be the base, if that is not the project's own."""
        return None

    def before_setup(self, ctx: JobContext, base: str) -> Outcome | None:
        """An outcome ends the first job here."""
        return None

    def after_first_check(self, ctx: JobContext, check: CheckRun | None) -> Outcome | None:
        """An outcome ends the first job here."""
        return None

    def add_to_baseline(self, ctx: JobContext, prepared: Prepared) -> Outcome:
        return prepared

    def before_tick(self, ctx: JobContext) -> None:
        """The checkout is not yet at the commit that the tick starts from."""

    def add_to_tick(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        """Once its work is saved, however the agent ended."""
        return ticked

    def after_check(self, ctx: JobContext, ticked: Ticked) -> Ticked:
        return ticked

    def as_judged(self, ctx: JobContext, loop: Loop) -> Loop:
        """The loop with the base and the check that its proof is to go by."""
        return loop

    def examine(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        """For a commit whose check has passed, before the hidden check."""
        return proof

    def add_to_proof(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        """For a commit that has passed all else."""
        return proof

    def after_proof(self, ctx: JobContext, prover: Prover, proof: Proof) -> Proof:
        """However it came out."""
        return proof


# Filled once, from the list of features.
JOB_HOOKS: list[JobHooks] = []


def sections_for(ctx: JobContext, place: Place) -> str:
    found = (one for hooks in JOB_HOOKS for one in hooks.sections(ctx))
    return "".join(section(one.title, one.text) for one in found if one.place == place)
