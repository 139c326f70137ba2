"""The agent's tool for starting a child, and what it is told of its children."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from pydantic import BaseModel, Field

from treadle_core.agents.protocol import AgentRun, AgentTool
from treadle_core.errors import Refused
from treadle_core.jobs.context import JobContext
from treadle_core.jobs.hooks import JobHooks, PromptSection
from treadle_core.text import one_line
from treadle_core.workspace.layout import Workspace
from .files import child_patch, child_requests
from .rules import why_no_child
from .state import Child, ChildrenState, ChildRequest


class StartChild(BaseModel):
    """Start a separate loop for an independent part of the goal, from the same base commit.

    Its money comes out of this loop's budget. A later tick is told how it ended, and gets its
    change as a patch.
    """

    goal: str = Field(pattern=r"\S", max_length=10_000)
    check: str | None = Field(None, max_length=4_000, description="Exits with 0 when it is done")
    max_cost: float = Field(gt=0, allow_inf_nan=False, description="In US dollars")


class ChildrenJobs(JobHooks):
    def equip(self, ctx: JobContext, agent_run: AgentRun) -> AgentRun:
        def start_child(given: StartChild) -> str:
            loan, place = Decimal(f"{given.max_cost:.2f}"), len(child_requests(ctx.folder))
            request = ChildRequest(goal=given.goal, check=given.check, max_cost=loan)
            if why_not := why_no_child(ctx.loop, request, place, ctx.journal.left_to_lend(loan)):
                raise Refused(why_not)
            ctx.folder.publish(f"child-{place}.json", request)
            ctx.journal.lent += loan
            return "It has been started. Go on with other work, or end your turn to wait for it."

        tools = (*agent_run.tools, AgentTool(StartChild, start_child))
        may_start_one = agent_run.channel and not ctx.loop.parent
        return replace(agent_run, tools=tools) if may_start_one else agent_run

    def sections(self, ctx: JobContext) -> Iterator[PromptSection]:
        if lines := [_line(child, ctx.workspace) for child in ctx.loop[ChildrenState].children]:
            yield PromptSection("news", "Your child loops", "\n".join(lines))


def _line(child: Child, workspace: Workspace) -> str:
    patch = child_patch(workspace, child.id)
    where = f" Its change is in {patch}, for `git apply`." if patch.exists() else ""
    return f"- {child.id}, “{one_line(child.goal, 200)}”: {child.report or 'Still at work.'}{where}"
