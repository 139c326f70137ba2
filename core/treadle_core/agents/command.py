"""Any command as an agent: the prompt on standard input, an optional report in a file."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from treadle_core.agents.configured import ConfiguredAgent
from treadle_core.agents.protocol import Purse, Shift
from treadle_core.agents.result_file import Nonsense, read_answer
from treadle_core.loop.outcomes import AgentEnd, Crashed, Failed, RateLimited, Returned, TimedOut
from treadle_core.sandbox.enter import NOT_FOUND
from treadle_core.workspace.places import Workspace

_WEEK_S = 7 * 24 * 3600


class Report(BaseModel):
    cost_usd: Annotated[Decimal, Field(ge=0, le=1_000_000)] | None = None
    retry_after_s: Annotated[float, Field(ge=0, le=_WEEK_S)] | None = None


class CommandAgent(ConfiguredAgent):
    kind: Literal["command"] = "command"

    def work(self, shift: Shift) -> AgentEnd:
        model = {"TREADLE_MODEL": shift.model} if shift.model else {}
        cell = self.cell_from(shift.cell).allowing(env=model)
        status = cell.run(self.command, shift.transcript, shift.limit, stdin=str(shift.prompt))
        report = _charge(shift.workspace, shift.purse)
        if status is None:
            return TimedOut()
        if isinstance(report, Crashed):
            shift.transcript.write(f"\n{report.detail}\n")
            return report
        if report.retry_after_s is not None:
            wait = timedelta(seconds=max(1, report.retry_after_s))
            return RateLimited(until=datetime.now(UTC) + wait)
        if status == NOT_FOUND and not (shift.cell.cwd / self.command[0]).exists():
            return Failed(cause="agent", detail=f"There is no program `{self.command[0]}` to run.")
        return Crashed(detail=f"It exited with status {status}.") if status else Returned()

    def settle_up(self, workspace: Workspace, purse: Purse) -> None:
        _charge(workspace, purse)


def _charge(workspace: Workspace, purse: Purse) -> Report | Crashed:
    """A report that cannot be read fails the tick, or its cost would go uncounted for ever."""
    try:
        report = read_answer(workspace.result_file, Report, if_missing="{}")
    except Nonsense as nonsense:
        return Crashed(detail=str(nonsense))
    if report.cost_usd is not None and purse.cost is None:
        purse.charge(report.cost_usd, metered=False)
    return report
