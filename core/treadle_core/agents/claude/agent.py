"""Claude Code as an agent."""

from typing import ClassVar, Literal

from treadle_core.agents.protocol import Agent, AgentRun
from treadle_core.loop.outcomes import AgentEnd
from .grants import ClaudeGrants


class ClaudeAgent(Agent):
    kind: Literal["claude"] = "claude"
    is_claude_code: ClassVar[bool] = True
    slow_import: ClassVar[str] = f"{__package__}.run_session"
    grants: ClaudeGrants

    def work(self, agent_run: AgentRun) -> AgentEnd:
        from .run_session import run_session

        return run_session(self.grants, agent_run)
