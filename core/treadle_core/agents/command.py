"""Any command as an agent: the prompt on standard input, an optional report in a file."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field

from treadle_core.loop.outcomes import AgentEnd, Crashed, Failed, RateLimited, Returned, TimedOut
from treadle_core.sandbox.enter import NOT_FOUND
from treadle_core.workspace.layout import Workspace
from .protocol import Agent, AgentRun, CostAccount
from .result_file import InvalidResultFile, read_answer

_WEEK_S = 7 * 24 * 3600


class AgentResult(BaseModel):
    cost_usd: Annotated[Decimal, Field(ge=0, le=1_000_000)] | None = None
    retry_after_s: Annotated[float, Field(ge=0, le=_WEEK_S)] | None = None


class CommandAgent(Agent):
    kind: Literal["command"] = "command"
    takes_tools: ClassVar[bool] = False

    def work(self, agent_run: AgentRun) -> AgentEnd:
        chosen = {"TREADLE_MODEL": agent_run.model, "TREADLE_EFFORT": agent_run.effort}
        sandbox = agent_run.sandbox.allowing(env={k: v for k, v in chosen.items() if v})
        status = sandbox.run(
            self.command, agent_run.transcript, agent_run.limit, stdin=str(agent_run.prompt)
        )
        report = _charge(agent_run.workspace, agent_run.costs)
        if status is None:
            return TimedOut()
        if isinstance(report, Crashed):
            agent_run.transcript.write(f"\n{report.detail}\n")
            return report
        if report.retry_after_s is not None:
            wait = timedelta(seconds=max(1, report.retry_after_s))
            return RateLimited(until=datetime.now(UTC) + wait)
        if status == NOT_FOUND and not (agent_run.sandbox.cwd / self.command[0]).exists():
            where = "A relative path starts from the project's workdir."
            return Failed(cause="agent", detail=f"There is no program `{self.command[0]}`. {where}")
        return end_by_status(status)

    def charge_unreported(self, workspace: Workspace, costs: CostAccount) -> None:
        _charge(workspace, costs)


def end_by_status(status: int | None) -> AgentEnd:
    if status is None:
        return TimedOut()
    return Crashed(detail=f"It exited with status {status}.") if status else Returned()


def _charge(workspace: Workspace, costs: CostAccount) -> AgentResult | Crashed:
    """A report that cannot be read fails the tick, or its cost would go uncounted for ever."""
    try:
        report = read_answer(workspace.result_file, AgentResult, if_missing="{}")
    except InvalidResultFile as invalid:
        return Crashed(detail=str(invalid))
    if report.cost_usd is not None and costs.cost is None:
        costs.charge(report.cost_usd, metered=False)
    return report
