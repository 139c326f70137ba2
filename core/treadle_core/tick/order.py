"""All that a tick process is told. It holds secrets, so it is never written to disk."""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from pydantic import Field

from treadle_core.agents.acp.agent import AcpAgent
from treadle_core.agents.claude.agent import ClaudeAgent
from treadle_core.agents.command import CommandAgent
from treadle_core.config.home import Home
from treadle_core.frozen import Frozen
from treadle_core.learning.knowledge import Knowledge
from treadle_core.loop.hosts import KnownHosts
from treadle_core.loop.model import Loop
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.policy import Policy
from treadle_core.shipping.access import Access
from treadle_core.workspace.places import Workspace

AnyAgent = Annotated[ClaudeAgent | AcpAgent | CommandAgent, Field(discriminator="kind")]


class Order(Frozen):
    loop: Loop
    home: Path
    policy: Policy
    # What only the hidden check may read.
    held_out: Grants = Grants()
    known_hosts: KnownHosts = KnownHosts()
    # Only a job that runs an agent has one, and only while its configuration can be found.
    agent: AnyAgent | None
    git_env: dict[str, str]
    # Only for a job that ships to GitHub, or fetches from it.
    github: Access | None = None
    knowledge: Knowledge = Knowledge()
    secrets: tuple[str, ...]
    setup_limit: timedelta
    check_limit: timedelta
    daily_cost: Decimal
    # What the loop's routine leaves for this job today.
    ceiling: Decimal | None = None

    @property
    def can_block(self) -> bool:
        """Whether a guard can stop this agent's tool calls."""
        return isinstance(self.agent, ClaudeAgent)

    @property
    def workspace(self) -> Workspace:
        return Workspace.at(Home(self.home), self.loop.id)
