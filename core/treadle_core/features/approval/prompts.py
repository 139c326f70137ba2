"""What the worker is told of a rejection."""

from collections.abc import Iterator

from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import JobHooks, PromptSection
from treadle_core.text import head
from .rules import ApprovalState


class ApprovalJobs(JobHooks):
    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        if rejected := ctx.loop[ApprovalState].rejected:
            paths, tests = (head(", ".join(one), 1_000) for one in (rejected.paths, rejected.tests))
            told = (
                paths and f"An operator rejected your changes to {paths}, which have been undone.",
                tests and f"An operator wants these tests to run and pass as they did: {tests}.",
                rejected.why and f"They said: {rejected.why}",
            )
            yield PromptSection("news", "A change was rejected", " ".join(filter(None, told)))
