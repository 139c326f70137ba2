"""What any agent is given for one run, and what it must do."""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel

from treadle_core.config.hosts import Host
from treadle_core.frozen import Frozen
from treadle_core.loop.budget import Cost
from treadle_core.loop.outcomes import AgentEnd, OutOfMoney
from treadle_core.sandbox.sandboxed_runner import Sandbox
from treadle_core.sandbox.transcript import Transcript
from treadle_core.workspace.layout import Workspace

# After a rate limit that names no time.
USUAL_WAIT = timedelta(minutes=1)


class Prompt(NamedTuple):
    # The same in every tick of a loop, so that a provider can cache it.
    standing: str
    current: str

    def __str__(self) -> str:
        return f"{self.standing}\n{self.current}"


class CostAccount(Protocol):
    def charge(self, usd: Decimal, *, metered: bool) -> None: ...

    @property
    def cost(self) -> Cost | None: ...

    def reserving(self, estimate: Callable[[], Decimal]) -> AbstractAsyncContextManager[None]:
        """Wraps one request to a model, and sets its likely cost aside meanwhile."""

    def refusal(self) -> OutOfMoney | None:
        """Why nothing more may be spent, if that is so."""


class AgentChannel(Protocol):
    """A tick's line to the outside, for agents that can use one while they work."""

    @property
    def has_asked(self) -> bool: ...

    def new_mail(self) -> str | None:
        """The operator's messages that the agent has not been given yet."""

    def require_receipts(self) -> Callable[[bytes], None]:
        """From now on a message counts as read only once the returned function is shown it."""

    def ask(self, question: str, choices: Sequence[str]) -> None: ...


class AgentTool(NamedTuple):
    """The model is shown the name of `act` and the schema of its `arguments`."""

    arguments: type[BaseModel]
    # Raises `Refused` with words for the agent.
    act: Callable[[Any], str]


class ToolGuard(Protocol):
    def why_not_run(self, command: str) -> str | None: ...

    def why_not_write(self, path: str, old: str | None, new: str) -> str | None:
        """`old` is None for a new file."""


@dataclass(frozen=True)
class AgentRun:
    """All that an agent is given for one run."""

    prompt: Prompt
    model: str | None
    limit: timedelta
    sandbox: Sandbox
    workspace: Workspace
    # Out of the agent's reach.
    private: Path
    transcript: Transcript
    costs: CostAccount
    # Only the worker has one.
    channel: AgentChannel | None
    # What operators attached, which the agent may read.
    attachments: Path
    # These two are for agents that can use them.
    tools: tuple[AgentTool, ...] = ()
    guard: ToolGuard | None = None

    @property
    def folders(self) -> tuple[Path, Path]:
        """Those that it works in, as it knows them."""
        return self.sandbox.inside(self.workspace.work), self.workspace.agent_files

    def describe_call(self, tool: str, subject: str) -> str:
        """A tool call as one line of the transcript, with paths relative to the agent's folders."""
        for folder in (*self.folders, self.workspace.work):
            subject = subject.replace(f"{folder}/", "")
        return f"{tool}: {' '.join(subject.split())}"


class Agent(Protocol):
    def work(self, agent_run: AgentRun) -> AgentEnd:
        """Run to the end, charging the account. Raises `CutShort` if the job is told to end."""

    def charge_unreported(self, workspace: Workspace, costs: CostAccount) -> None:
        """Charge what a run that was cut short may still owe."""


class ConfiguredAgent(Frozen):
    """What an agent from config.toml is given beyond the project's grants."""

    command: tuple[str, ...]
    env: dict[str, str]
    read: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    hosts: tuple[str, ...]

    def sandbox_from(self, sandbox: Sandbox) -> Sandbox:
        hosts = map(Host.parse, self.hosts)
        return sandbox.allowing(read=self.read, links=self.links, hosts=hosts, env=self.env)
