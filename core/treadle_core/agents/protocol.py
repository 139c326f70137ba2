"""What any agent is given for one run, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol

from pydantic import BaseModel, Field

from treadle_core.config.environment import Api
from treadle_core.config.hosts import Host
from treadle_core.effort import Effort
from treadle_core.files import empty_out, write_whole
from treadle_core.frozen import Frozen
from treadle_core.loop.budget import Cost
from treadle_core.loop.outcomes import AgentEnd, Failed, Outage, OutOfMoney, RateLimited
from treadle_core.sandbox.sandboxed_runner import Sandbox
from treadle_core.sandbox.transcript import Transcript
from treadle_core.workspace.guidance import Guidance
from treadle_core.workspace.layout import Workspace
from .account import Account

# After a rate limit that names no time.
USUAL_WAIT = timedelta(minutes=1)


class Prompt(NamedTuple):
    # The same in every tick of a loop, so that a provider can cache it.
    standing: str
    current: str

    def __str__(self) -> str:
        return f"{self.standing}\n{self.current}"


class Estimate(NamedTuple):
    """What the parts of one request to a model may cost."""

    likely_input: Decimal
    most_input: Decimal
    likely_output: Decimal
    # It is worth waiting for this much.
    enough_output: Decimal
    most_output: Decimal


class Reservation(Protocol):
    """The money that is set aside for one request."""

    for_output: Decimal

    def charge(self, usd: Decimal, *, guessed_for: str | None, to_come: Decimal | None) -> None:
        """`to_come` is the most that it may still cost, once that is known."""


class CostAccount(Protocol):
    def charge(self, usd: Decimal, *, metered: bool) -> None: ...

    @property
    def cost(self) -> Cost | None: ...

    @property
    def left(self) -> Decimal: ...

    def reserving(self, cost: Estimate) -> AbstractAsyncContextManager[Reservation | OutOfMoney]:
        """Wraps one request to a model. It waits while others in flight leave too little."""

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
    effort: Effort | None
    guidance: Guidance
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
    # The team's MCP servers, each with the command that reaches it from inside.
    mcp_servers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Those that it reaches through the gateway, which then does the charging.
    apis: tuple[Api, ...] = ()
    # It is given each of the agent's messages, as opposed to its tool calls.
    on_message: Callable[[str], object] = str

    def with_env(self, env: Mapping[str, str]) -> "AgentRun":
        return replace(self, sandbox=self.sandbox.allowing(env=env))

    def settings_folder(self, files: Mapping[str, str]) -> Path:
        """It is made anew for each run, so that no tick inherits settings, hooks or memories."""
        empty_out(folder := self.workspace.agent_home / ".settings-of-this-run")
        for name, text in files.items():
            write_whole(folder / name, text)
        return folder

    @property
    def folders(self) -> tuple[Path, Path]:
        """Those that it works in, as it knows them."""
        return self.sandbox.inside(self.workspace.work), self.workspace.agent_files

    def describe_call(self, tool: str, subject: str) -> str:
        """A tool call as one line of the transcript, with paths relative to the agent's folders."""
        for folder in (*self.folders, self.workspace.work):
            subject = subject.replace(f"{folder}/", "")
        return f"{tool}: {' '.join(subject.split())}"


class Agent(Frozen, ABC):
    """A program, with what it is given beyond the project's grants."""

    # Whether it takes messages in mid-run, and loads the repository's guidance in its own way.
    is_claude_code: ClassVar[bool] = False
    takes_tools: ClassVar[bool] = True
    # What only the processes that run it import, because that takes about a second.
    slow_import: ClassVar[str] = ""

    command: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    read: tuple[str, ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    hosts: tuple[str, ...] = ()
    # With any, it reaches its model through the gateway.
    accounts: tuple[Account, ...] = ()

    @abstractmethod
    def work(self, agent_run: AgentRun) -> AgentEnd:
        """Run to the end, charging the account. Raises `CutShort` if the job is told to end."""

    def charge_unreported(self, workspace: Workspace, costs: CostAccount) -> None:
        """Charge what a run that was cut short may still owe."""

    def sandbox_from(self, sandbox: Sandbox) -> Sandbox:
        hosts = map(Host.parse, self.hosts)
        return sandbox.allowing(read=self.read, links=self.links, hosts=hosts, env=self.env)


def reported_fault(kind: object, said: str) -> AgentEnd | None:
    """For an agent that holds its own key, and names its errors as Claude Code does."""
    match kind:
        case "authentication_failed":
            detail = (
                "The agent has no credential that works. Set one, list its variable in the "
                "agent's `env` in config.toml, then resume."
            )
            return Failed(cause="credentials", detail=detail, output=said)
        case "billing_error":
            detail = "The agent's account has no credit left. Add some, then resume."
            return Failed(cause="credentials", detail=detail, output=said)
        case "rate_limit":
            return RateLimited(until=datetime.now(UTC) + USUAL_WAIT)
        case "server_error":
            return Outage(detail=said or "The provider failed.")
        case _:
            return None
