"""Runs an agent once, in any role."""

from datetime import timedelta
from typing import Literal

from treadle_core.agents.protocol import Agent, Exchange, Prompt, Shift
from treadle_core.loop.outcomes import AgentEnd, Interrupted
from treadle_core.loop.spec import Spec
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.supervisor import CutShort
from treadle_core.tick.context import Context
from treadle_core.workspace.bench import Bench
from treadle_core.workspace.places import Workspace

Role = Literal["worker", "critic", "reviewer", "reflector"]

# The ending waits for a reflector.
_LONGEST_REFLECTION = timedelta(minutes=3)


def run_agent(
    job: Context,
    role: Role,
    bench: Bench,
    room: Workspace,
    prompt: Prompt,
    exchange: Exchange | None = None,
) -> tuple[AgentEnd, str]:
    """How it ended, and the end of what it printed. It can write only inside `room`."""
    assert job.order.agent
    agent: Agent = job.order.agent
    attachments = job.workspace.attachments
    attachments.mkdir(exist_ok=True)
    variables = {
        "TREADLE_TICK": str(job.loop.budget.ticks + (role == "worker")),
        "TREADLE_ATTEMPT": str(job.loop.lane.place if job.loop.lane else 1),
        "TREADLE_ROLE": role,
        "TREADLE_STATE_FILE": str(room.state_file),
        "TREADLE_RESULT_FILE": str(room.result_file),
    }
    limit = job.loop.spec.tick_timeout
    transcript = job.journal.begin("agent")
    try:
        with bench.for_the_agent() as cell:
            shift = Shift(
                prompt=prompt,
                model=_model(job.loop.spec, role),
                limit=min(limit, _LONGEST_REFLECTION) if role == "reflector" else limit,
                cell=cell.allowing(read=[attachments], write=[room.desk], env=variables),
                workspace=room,
                private=job.folder.path,
                transcript=transcript,
                purse=job.journal,
                exchange=exchange,
                attachments=attachments,
                knowledge=job.order.knowledge,
            )
            end = agent.work(shift)
    except (CutShort, LimitPassed) as cut:
        agent.settle_up(room, job.journal)
        end = cut.outcome if isinstance(cut, LimitPassed) else Interrupted()
    return end, transcript.close()


def _model(spec: Spec, role: Role) -> str | None:
    """The loop's model may mean nothing to another agent."""
    if role == "worker":
        return spec.model
    return spec.reviewer_model or (spec.model if spec.reviewer in (None, spec.agent) else None)
