"""Asks an agent that is not the worker for an answer, in a checkout that is then thrown away."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template
from typing import NamedTuple

from treadle_core.agents.acp.agent import AcpAgent
from treadle_core.agents.command import CommandAgent
from treadle_core.agents.protocol import AgentRun, Prompt
from treadle_core.files import empty_out
from treadle_core.loop.outcomes import AgentEnd, Interrupted, OverLimit, Returned
from treadle_core.proof.protected_paths import with_the_bases_agent
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.supervisor import CutShort
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.checkout import Checkout
from treadle_core.workspace.layout import Workspace
from .context import JobContext
from .markdown import quotation, section
from .messages import letters
from .run_agent import run_agent
from .state_file import write_notes
from .tick_prompt import instructions

MAX_DIFF_BYTES = 120_000


class Consultation(NamedTuple):
    end: AgentEnd
    printed: str
    # None unless it ran to its end.
    result_file: Path | None


@contextmanager
def consulting(
    ctx: JobContext,
    brief: Template,
    material: Iterable[str],
    *,
    commit: str | None = None,
    needs_setup: bool = True,
    equip: Callable[[AgentRun], AgentRun] = lambda agent_run: agent_run,
) -> Iterator[Consultation]:
    """By default it sees the loop's change. Its answer can be read until the block ends."""
    with scratch_workspace(ctx) as workspace:
        standing = brief.substitute(
            result_file=workspace.result_file,
            output_dir=workspace.output,
            base=ctx.loop.base,
            goal=ctx.loop.spec.goal,
            instructions=instructions(ctx),
        )
        runner = ctx.runner_at(workspace)
        _lay_out(ctx, runner, commit or _to_judge(ctx))
        if needs_setup:
            runner.set_up()
        empty_out(workspace.agent_files)
        write_notes(workspace.state_file, ctx.loop.notes.text)
        prompt = Prompt(standing, "".join(material))
        end, printed = run_agent(ctx, runner, workspace, prompt, equip=equip)
        if isinstance(end, Interrupted):
            raise CutShort
        if isinstance(end, OverLimit):
            raise LimitPassed(end)
        yield Consultation(
            end, printed, workspace.result_file if isinstance(end, Returned) else None
        )


def additions_to_the_goal(ctx: JobContext) -> Iterator[str]:
    if ctx.loop.spec.quoted:
        yield section("Quoted material", quotation(ctx.loop.spec.quoted))
    if messages := ctx.loop.messages:
        yield section("What the operator added to the goal", letters(messages, ctx.workspace))


@contextmanager
def scratch_workspace(ctx: JobContext) -> Iterator[Workspace]:
    workspace = Workspace(ctx.workspace.proof.path)
    try:
        yield workspace
    finally:
        ctx.workspace.discard(workspace.path)


def _lay_out(ctx: JobContext, runner: CheckRunner, commit: str) -> None:
    proved = Checkout(ctx.checkpoints, ctx.workspace.proved)
    if not (proved.dirs.records.exists() and proved.commit == commit and runner.is_movable):
        runner.lay_out(commit)
        return
    proved.dirs.move_to(runner.checkout.dirs)
    runner.checkout.move_to(commit)
    runner.checkout.lend_git(runner.branch)


def _to_judge(ctx: JobContext) -> str:
    """A change must not choose its own judge."""
    loop, agent = ctx.loop, ctx.input.agent
    command = shlex.join(agent.command) if isinstance(agent, CommandAgent | AcpAgent) else ""
    span = (loop.base, loop.commit)
    return with_the_bases_agent(ctx.checkpoints, *span, command, loop.spec.workdir)
