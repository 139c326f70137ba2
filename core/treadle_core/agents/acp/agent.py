"""Any program that speaks the Agent Client Protocol, as an agent."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import ClassVar, Literal

from treadle_core.agents.programs import codex, gemini, opencode
from treadle_core.agents.protocol import Agent, AgentRun
from treadle_core.loop.outcomes import AgentEnd

_ADAPTERS = {"codex-acp": codex.adapt, "gemini": gemini.adapt, "opencode": opencode.adapt}


class AcpAgent(Agent):
    kind: Literal["acp"] = "acp"
    slow_import: ClassVar[str] = f"{__package__}.run_session"

    def work(self, agent_run: AgentRun) -> AgentEnd:
        from .run_session import run_session

        command: Sequence[str] = self.command
        if adapt := _ADAPTERS.get(PurePath(command[0]).name):
            command, agent_run = adapt(command, agent_run)
        return run_session(command, agent_run)
