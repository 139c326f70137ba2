"""The keys of `config.toml`."""

import re
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from treadle_core.effort import Effort
from treadle_core.frozen import Frozen
from treadle_core.options import one_of
from treadle_core.sandbox_level import SandboxLevel
from treadle_core.text import nearest
from .environment import NEVER_SHARED, OWN_SECRETS, Api
from .values import (
    Count,
    Dollars,
    Duration,
    Email,
    FullPath,
    HostName,
    InnerPath,
    PriceInDollars,
    Repo,
    Size,
    github_repository,
    is_git_url,
    key_id_or_path,
    none_of,
    not_the_checkout,
    persons_name,
    read_by,
    slack_id,
    web_address,
)

BUILT_IN_AGENTS = ("claude", "codex", "gemini", "opencode")


class ConfigTable(Frozen):
    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        known = [field.alias or name for name, field in cls.model_fields.items()]
        spelled = {}
        for typed, value in table.items():
            key = typed.lower().replace("-", "_")
            if key not in known:
                guess = nearest(key, known)
                hint = f"Did you mean “{guess}”?" if guess else f"It takes: {', '.join(known)}."
                if key in ("operators", "sandbox"):
                    hint = "Move it above the first [table]."
                elif key == "args":
                    hint = "Put the arguments in the list that names the program."
                elif isinstance(value, dict) and not guess:
                    hint = f'A name with a dot needs quotes, as in [prices."gpt-5.1"]. {hint}'
                raise ValueError(f"has no key “{typed}”. {hint}")
            if key in spelled:
                raise ValueError(f"has the key “{key}” twice")
            spelled[key] = value
        return spelled


class Defaults(ConfigTable):
    max_ticks: Count = 20
    max_cost: Dollars = Decimal(5)
    ask_cost: Dollars = Decimal(1)
    tick_timeout: Duration = timedelta(minutes=30)
    agent: str = "claude"
    model: str | None = None
    effort: Annotated[Effort, read_by(one_of(*get_args(Effort)))] | None = None


class Limits(ConfigTable):
    max_running: Count = 4
    daily_cost: Dollars = Decimal(100)
    max_ticks: Count = 200
    max_cost: Dollars = Decimal(50)
    tick_timeout: Duration = timedelta(hours=4)
    check_timeout: Duration = timedelta(minutes=10)
    setup_timeout: Duration = timedelta(minutes=20)
    goal_length: Count = 10_000
    memory: Size = 8 << 30
    disk: Size = 20 << 30
    processes: Count = 2048
    cache: Size = 10 << 30


def _long_enough(lease: timedelta) -> timedelta:
    if lease < timedelta(seconds=3):
        raise ValueError("is too short: 3s is the least")
    return lease


class WorkersConfig(ConfigTable):
    # How long a tick runs on while its worker cannot reach the database.
    lease: Annotated[Duration, AfterValidator(_long_enough)] = timedelta(seconds=15)

    @property
    def takeover(self) -> timedelta:
        return self.lease * 5 / 3

    @property
    def beat_s(self) -> float:
        return min(1, self.lease.total_seconds() / 15)

    @property
    def quiet_s(self) -> float:
        """A worker that has been silent for longer is out of touch."""
        return 3 * self.beat_s


class GitHubConfig(ConfigTable):
    account: Annotated[str, AfterValidator(lambda text: text.strip().lstrip("@"))] | None = None
    poll_interval: Duration = timedelta(minutes=1)


class UserConfig(ConfigTable):
    name: Annotated[str, AfterValidator(persons_name)]
    email: Email


class CommitsConfig(ConfigTable):
    email: Email | None = None
    signing_key: Annotated[str, AfterValidator(key_id_or_path)] | None = None


class ProjectConfig(ConfigTable):
    repo: Repo
    base: str | None = None
    setup: str | None = None
    check: str | None = None
    protect: tuple[str, ...] = ()
    release: tuple[str, ...] = ()
    channels: tuple[Annotated[str, slack_id("CGD", "C0456")], ...] = ()
    agent: str | None = None
    model: str | None = None
    effort: Annotated[Effort, read_by(one_of(*get_args(Effort)))] | None = None
    mcp: tuple[str, ...] = ()
    # Whether Claude Code runs the hooks and the MCP servers that the repository names.
    repo_hooks: bool = False
    repo_mcp: bool = False
    read: tuple[FullPath, ...] = ()
    write: tuple[FullPath, ...] = ()
    sockets: tuple[FullPath, ...] = ()
    hosts: tuple[HostName, ...] = ()
    services: tuple[str, ...] = ()
    env: tuple[Annotated[str, none_of(OWN_SECRETS)], ...] = ()
    copied: tuple[Annotated[InnerPath, AfterValidator(not_the_checkout)], ...] = Field(
        (), alias="copy"
    )
    workdir: InnerPath = "."
    max_running: Count | None = None
    web: bool = True
    hidden_check: str | None = None
    hidden_read: tuple[FullPath, ...] = ()
    sensitive: tuple[str, ...] = ()
    review: Annotated[Literal["none", "light", "full"], read_by(str.lower)] | None = None
    reviewer: str | None = None
    reviewer_model: str | None = None
    github: Annotated[str, AfterValidator(github_repository)] | None = None
    sign_off: bool = False
    auto_merge: bool = False
    follow_comments: bool = False

    @model_validator(mode="after")
    def _copies_need_a_folder(self) -> Self:
        if self.copied and is_git_url(self.repo):
            raise ValueError("cannot `copy` untracked files from a URL. Use a local clone as repo")
        return self


class AgentConfig(ConfigTable):
    command: tuple[str, ...] = Field((), min_length=1)
    acp: tuple[str, ...] = Field((), min_length=1)
    env: tuple[Annotated[str, none_of(NEVER_SHARED)], ...] = ()
    read: tuple[FullPath, ...] = ()
    # None leaves it to Treadle to work out where its provider is.
    hosts: tuple[HostName, ...] | None = None
    api: Annotated[Api, read_by(str.lower)] | None = None

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.command and self.acp:
            raise ValueError("has both `command` and `acp`. Keep one")
        return self


class McpConfig(ConfigTable):
    command: tuple[str, ...] = Field((), min_length=1)
    url: Annotated[str, AfterValidator(web_address)] | None = None
    env: tuple[Annotated[str, none_of(NEVER_SHARED)], ...] = ()
    # With `url`. A value may name a variable of `env`, as ${NAME}.
    headers: dict[str, str] = Field(default_factory=dict)
    tools: tuple[str, ...] | None = None
    timeout: Duration = timedelta(minutes=1)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('needs either command = ["a-program"] or url = "https://…"')
        if self.url and len(self.env) > 1 and not self.headers:
            raise ValueError("lists several variables, so it needs `headers` to place them")
        return self


class PriceConfig(ConfigTable):
    """In US dollars for a million tokens."""

    input: PriceInDollars
    output: PriceInDollars
    cached_input: PriceInDollars | None = None


def _sandbox_level(value: object) -> str:
    if str(value).strip().lower() == "files":
        return "files"
    try:
        return "full" if TypeAdapter(bool).validate_python(value) else "off"
    except ValidationError:
        raise ValueError('needs true, "files" or false') from None


class Config(ConfigTable):
    operators: tuple[Annotated[str, slack_id("UWS", "U0123")], ...] = ()
    sandbox: Annotated[SandboxLevel, BeforeValidator(_sandbox_level)] = "full"
    defaults: Defaults = Defaults()
    limits: Limits = Limits()
    github: GitHubConfig = GitHubConfig()
    commits: CommitsConfig = CommitsConfig()
    users: dict[Annotated[str, slack_id("UW", "U0123")], UserConfig] = Field(default_factory=dict)
    workers: WorkersConfig = WorkersConfig()
    projects: dict[str, ProjectConfig] = Field(default_factory=dict)
    agents: dict[str, AgentConfig] = Field(default_factory=dict)
    mcp: dict[str, McpConfig] = Field(default_factory=dict)
    prices: dict[str, PriceConfig] = Field(default_factory=dict)

    @property
    def agent_names(self) -> list[str]:
        return [*{name.lower(): name for name in (*BUILT_IN_AGENTS, *self.agents)}.values()]

    @property
    def default_agents(self) -> set[str]:
        """In lower case."""
        chosen = [self.defaults.agent, *(project.agent for project in self.projects.values())]
        return {name.lower() for name in chosen if name}

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        agents = {name.lower() for name in self.agent_names}
        for agent in (
            self.defaults.agent,
            *(name for p in self.projects.values() for name in (p.agent, p.reviewer)),
        ):
            if agent and agent.lower() not in agents:
                raise ValueError(f"names the agent “{agent}”, but has no [agents.{agent}] table")
        for name, table in self.agents.items():
            if not (table.command or table.acp or name.lower() in BUILT_IN_AGENTS):
                raise ValueError(
                    f'needs a program for agents.{name}, as in command = ["my-agent"] or '
                    'acp = ["my-agent"]'
                )
        for name in self.mcp:
            if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,30}", name, re.ASCII) or name == "treadle":
                raise ValueError(f"cannot have an MCP server called “{name}”. Use a short word")
        for name in (name for project in self.projects.values() for name in project.mcp):
            if name.lower() not in map(str.lower, self.mcp):
                raise ValueError(f"grants the MCP server “{name}”, but has no [mcp.{name}] table")
        for key in self.defaults.model_fields_set & {"max_ticks", "max_cost", "tick_timeout"}:
            if getattr(self.defaults, key) > getattr(self.limits, key):
                raise ValueError(f"sets defaults.{key} above its ceiling, limits.{key}")
        channels = [
            channel for project in self.projects.values() for channel in {*project.channels}
        ]
        if shared := next((channel for channel in channels if channels.count(channel) > 1), None):
            raise ValueError(f"gives the channel {shared} to more than one project")
        return self
