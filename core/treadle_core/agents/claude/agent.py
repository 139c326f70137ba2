"""Claude Code as an agent."""

from typing import ClassVar, Literal

from treadle_core.agents.protocol import AgentRun, CostAccount
from treadle_core.loop.outcomes import AgentEnd
from treadle_core.workspace.layout import Workspace
from .account import ClaudeSettings


class ClaudeAgent(ClaudeSettings):
    kind: Literal["claude"] = "claude"
    # It takes over a second, so only the processes that run Claude Code import it.
    slow_import: ClassVar[str] = f"{__package__}.run_session"

    def work(self, agent_run: AgentRun) -> AgentEnd:
        from .run_session import run_session

        return run_session(self, agent_run)

    def charge_unreported(self, workspace: Workspace, costs: CostAccount) -> None:
        """Nothing is owed: the gateway charges each reply as it streams."""
