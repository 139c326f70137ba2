from typing import Literal

from treadle_core.agents.configured import ConfiguredAgent
from treadle_core.agents.protocol import Purse, Shift
from treadle_core.loop.outcomes import AgentEnd
from treadle_core.workspace.places import Workspace

# Most of a second to import, so only the processes that run such an agent do.
SESSION_MODULE = "treadle_core.agents.acp.session"


class AcpAgent(ConfiguredAgent):
    kind: Literal["acp"] = "acp"

    def work(self, shift: Shift) -> AgentEnd:
        from treadle_core.agents.acp.session import run_session

        return run_session(self, shift)

    def settle_up(self, workspace: Workspace, purse: Purse) -> None:
        """Nothing is owed: each cost is charged as it is reported."""
