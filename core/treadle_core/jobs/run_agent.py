"""Runs an agent once, in the role that its job gives it."""

from collections.abc import Callable

from treadle_core.agents.attend import attend
from treadle_core.agents.protocol import Agent, AgentChannel, AgentRun, Prompt
from treadle_core.loop.outcomes import AgentEnd, Interrupted
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import JUDGES, Role
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.supervisor import CutShort
from treadle_core.workspace.check_runner import CheckRunner
from treadle_core.workspace.layout import Workspace
from .context import JobContext
from .hooks import JOB_HOOKS


def run_agent(
    ctx: JobContext,
    runner: CheckRunner,
    workspace: Workspace,
    prompt: Prompt,
    channel: AgentChannel | None = None,
    equip: Callable[[AgentRun], AgentRun] = lambda agent_run: agent_run,
) -> tuple[AgentEnd, str]:
    """How it ended, and the end of what it printed. It can write only inside `workspace`."""
    job, spec = ctx.loop.next_job, ctx.loop.spec
    assert job
    assert job.role
    assert ctx.input.agent
    agent: Agent = ctx.input.agent
    attachments = ctx.workspace.attachments
    attachments.mkdir(exist_ok=True)
    env = {
        "TREADLE_TICK": str(ctx.loop.budget.ticks + (job.role == "worker")),
        "TREADLE_ROLE": job.role,
        "TREADLE_STATE_FILE": str(workspace.state_file),
        "TREADLE_RESULT_FILE": str(workspace.result_file),
    }
    if job.role not in JUDGES:
        workspace.output.mkdir(exist_ok=True)
        env["TREADLE_OUTPUT_DIR"] = str(workspace.output)
    transcript = ctx.journal.begin("agent")
    try:
        with runner.for_the_agent() as sandbox:
            agent_run = AgentRun(
                prompt=prompt,
                model=_model(spec, job.role),
                effort=None if job.role in JUDGES else spec.effort,
                guidance=ctx.guidance,
                limit=min(spec.tick_timeout, job.time_limit),
                sandbox=sandbox.allowing(
                    read=[attachments], write=[workspace.agent_files], env=env
                ),
                workspace=workspace,
                private=ctx.folder.path,
                transcript=transcript,
                costs=ctx.journal,
                channel=channel,
                attachments=attachments,
            )
            for hooks in JOB_HOOKS:
                agent_run = hooks.equip(ctx, agent_run)
            end = attend(agent, equip(agent_run), ctx.input.prices, ctx.input.team_servers)
    except (CutShort, LimitPassed) as cut:
        agent.charge_unreported(workspace, ctx.journal)
        end = cut.outcome if isinstance(cut, LimitPassed) else Interrupted()
    return end, transcript.close()


def _model(spec: Spec, role: Role) -> str | None:
    """The loop's model may mean nothing to another agent."""
    if role not in JUDGES:
        return spec.model
    return spec.reviewer_model or (spec.model if spec.reviewer in (None, spec.agent) else None)
