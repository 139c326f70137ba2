"""What the worker is told of a rejection."""

from collections.abc import Iterator

from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import JobHooks, PromptSection
from treadle_core.text import head
from .rules import ApprovalState


class ApprovalJobs(JobHooks):
    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        if rejected := ctx.loop[ApprovalState].rejected:
            paths = head(", ".join(rejected.paths), 1_000)
            why = f" They said: {rejected.why}" if rejected.why else ""
            text = f"An operator rejected your changes to {paths}, which have been undone.{why}"
            yield PromptSection("news", "A change was rejected", text)
