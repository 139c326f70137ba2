"""All that a job process is told. It holds secrets, so it is never written to disk."""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from treadle_core.agents.acp.agent import AcpAgent
from treadle_core.agents.attend import slow_imports
from treadle_core.agents.claude.agent import ClaudeAgent
from treadle_core.agents.command import CommandAgent
from treadle_core.agents.programs.codex import CodexAgent
from treadle_core.agents.team_server import TeamServer
from treadle_core.config.home import Home
from treadle_core.config.schema import PriceConfig
from treadle_core.forges.protocol import Forge
from treadle_core.frozen import Extensible
from treadle_core.loop.hosts import KnownHosts
from treadle_core.loop.model import Loop
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.policy import Policy
from treadle_core.workspace.committer import Committer
from treadle_core.workspace.layout import Workspace
from .input_parts import INPUT_PARTS

REQUEST_BYTES = 256

AnyAgent = Annotated[
    ClaudeAgent | CodexAgent | AcpAgent | CommandAgent, Field(discriminator="kind")
]

# "fresh" takes no earlier first check on trust, and "spare" gets a checkout ready for a later loop.
Purpose = Literal["usual", "fresh", "spare"]


class JobInput(Extensible):
    part_types = INPUT_PARTS

    loop: Loop
    home: Path
    policy: Policy
    # What only the hidden check may read.
    held_out: Grants = Grants()
    known_hosts: KnownHosts = KnownHosts()
    # Only a job that runs an agent has one, and only while its configuration can be found.
    agent: AnyAgent | None
    prices: dict[str, PriceConfig] = Field(default_factory=dict)
    team_servers: dict[str, TeamServer] = Field(default_factory=dict)
    git_env: dict[str, str]
    committer: Committer = Committer()
    # Only for a job that talks to one.
    forge: Forge | None = None
    secrets: tuple[str, ...]
    setup_limit: timedelta
    check_limit: timedelta
    daily_cost: Decimal
    # The most that this job may spend, where more than the loop's budget limits it.
    ceiling: Decimal | None = None
    # Its limit is one of several shares, so not even a request's input may pass it.
    shares_a_limit: bool = False
    purpose: Purpose = "usual"

    @property
    def can_block(self) -> bool:
        """Whether a guard can stop this agent's tool calls."""
        return self.agent is not None and self.agent.is_claude_code

    @property
    def workspace(self) -> Workspace:
        return Workspace.at(Home(self.home), self.loop.id)

    @property
    def slow_imports(self) -> list[str]:
        """The fork server imports these for the jobs to come."""
        needed = slow_imports(self.agent, self.team_servers) if self.agent else []
        return [*needed, self.forge.slow_import] if self.forge else needed
