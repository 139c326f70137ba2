"""Any program that speaks the Agent Client Protocol, as an agent."""

from typing import ClassVar, Literal

from treadle_core.agents.protocol import AgentRun, ConfiguredAgent, CostAccount
from treadle_core.loop.outcomes import AgentEnd
from treadle_core.workspace.layout import Workspace


class AcpAgent(ConfiguredAgent):
    kind: Literal["acp"] = "acp"
    # It takes most of a second, so only the processes that run such an agent import it.
    slow_import: ClassVar[str] = f"{__package__}.run_session"

    def work(self, agent_run: AgentRun) -> AgentEnd:
        from .run_session import run_session

        return run_session(self, agent_run)

    def charge_unreported(self, workspace: Workspace, costs: CostAccount) -> None:
        """Nothing is owed: each cost is charged as it is reported."""
