"""From an agent's name to its program, its account, and what it may read and reach."""

import shutil
from pathlib import Path
from typing import Any, get_args

from treadle_core.agents.account import NO_SUBSCRIPTIONS, Account
from treadle_core.agents.acp.agent import AcpAgent
from treadle_core.agents.claude.agent import ClaudeAgent
from treadle_core.agents.claude.grants import ClaudeGrants
from treadle_core.agents.command import CommandAgent
from treadle_core.agents.programs.codex import CodexAgent
from treadle_core.agents.providers import hosts_of_provider
from treadle_core.config.environment import PROVIDERS, SUBSCRIPTION_TOKEN, Api
from treadle_core.config.schema import AgentConfig
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.jobs.job_input import AnyAgent
from treadle_core.loop.spec import Spec
from treadle_core.sandbox import toolchains
from treadle_core.sandbox.paths import around, links_to
from treadle_core.text import named
from .plan import project_config

# The command of each that works by name, and the package that has it.
_PROGRAMS = {
    "codex": (("codex",), "@openai/codex"),
    "gemini": (("gemini", "--acp"), "@google/gemini-cli"),
    "opencode": (("opencode", "acp"), "opencode-ai"),
}
_API_OF_PROGRAM: dict[str, Api] = {"codex": "openai", "codex-acp": "openai", "gemini": "gemini"}
Fields = dict[str, Any]
_ANTHROPIC = PROVIDERS["anthropic"]
# What company gateways have Claude Code set.
_FOR_CLAUDE_CODE = (
    *("ANTHROPIC_MODEL", "ANTHROPIC_SMALL_FAST_MODEL", "CLAUDE_CODE_SUBAGENT_MODEL"),
    *(f"ANTHROPIC_DEFAULT_{family}_MODEL" for family in ("OPUS", "SONNET", "HAIKU", "FABLE")),
    *("CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS", "CLAUDE_CODE_MAX_OUTPUT_TOKENS"),
)


def agent_for(spec: Spec, settings: Settings) -> AnyAgent:
    name = named(spec.agent, settings.config.agent_names, "agent")
    table = settings.config.agents.get(name, AgentConfig())
    if command := table.acp or table.command:
        advice = f"Install it, or correct agents.{name}.{'acp' if table.acp else 'command'}."
        program = _program(name, command, table, settings, advice)
        fields = program | _access(table, _accounts_of(name, table, settings), settings)
        return (AcpAgent if table.acp else CommandAgent)(**fields)
    if name.lower() == "claude":
        return _claude_code(spec, table, settings)
    command, package = _PROGRAMS[name.lower()]
    program = _program(name, command, table, settings, f"Run `npm install -g {package}`.")
    api = table.api or _API_OF_PROGRAM.get(command[0])
    accounts = _required(name, [api] if api else [*get_args(Api)], settings)
    kind = CodexAgent if command[0] == "codex" else AcpAgent
    return kind(**program, **_access(table, accounts, settings))


def is_metered(name: str, settings: Settings) -> bool:
    """Whether it goes through the gateway, and so cannot pass a limit."""
    tables = {known.lower(): table for known, table in settings.config.agents.items()}
    table = tables.get(name.lower(), AgentConfig())
    if table.acp or table.command:
        api = _API_OF_PROGRAM.get(Path((table.acp or ("",))[0]).name)
        return bool(table.api or (api and settings.env.keys() & PROVIDERS[api].keys))
    return not _holds_a_subscription(table, settings)


def _claude_code(spec: Spec, table: AgentConfig, settings: Settings) -> ClaudeAgent:
    env, project = settings.env, project_config(settings.config, spec)
    grants = project and project.model_dump(include={*ClaudeGrants.model_fields})
    accounts: tuple[Account, ...] = ()
    if _holds_a_subscription(table, settings):
        usual = hosts_of_provider((), {"": env.get(_ANTHROPIC.address, _ANTHROPIC.usual_url)})
        table = table.but(env=(*table.env, _ANTHROPIC.address), hosts=usual + (table.hosts or ()))
    elif SUBSCRIPTION_TOKEN in env and not env.keys() & _ANTHROPIC.keys:
        raise Refused(NO_SUBSCRIPTIONS)
    else:
        accounts = _required("claude", ["anthropic"], settings)
    readable = [*map(Path, table.read)]
    return ClaudeAgent(
        **_access(table.but(env=(*_FOR_CLAUDE_CODE, *table.env)), accounts, settings),
        read=around(settings.hidden, readable),
        links=links_to(readable),
        grants=ClaudeGrants(**grants or {}),
    )


def _holds_a_subscription(table: AgentConfig, settings: Settings) -> bool:
    return SUBSCRIPTION_TOKEN in table.env and SUBSCRIPTION_TOKEN in settings.env


def _accounts_of(name: str, table: AgentConfig, settings: Settings) -> tuple[Account, ...]:
    if not is_metered(name, settings):
        return ()
    return _required(name, [table.api or _API_OF_PROGRAM[Path(table.acp[0]).name]], settings)


def _required(name: str, apis: list[Api], settings: Settings) -> tuple[Account, ...]:
    if accounts := tuple(filter(None, (Account.find(api, settings.env) for api in apis))):
        return accounts
    keys = " or ".join(PROVIDERS[api].keys[0] for api in apis)
    raise Refused(
        f"The agent “{name}” needs a credential. Set {keys}, in the environment or in the .env "
        "file of Treadle's home."
    )


def _access(table: AgentConfig, accounts: tuple[Account, ...], settings: Settings) -> Fields:
    """The gateway has what the provider must be sent, so the agent has no use for it."""
    providers = [PROVIDERS[account.api] for account in accounts]
    outside = {name for one in providers for name in (*one.keys, one.address, one.headers)}
    env = {name: settings.env[name] for name in {*table.env} - outside if name in settings.env}
    hosts = table.hosts
    if hosts is None:
        hosts = () if accounts else hosts_of_provider((table.acp or table.command)[1:], env)
    return {"env": env, "hosts": hosts, "accounts": accounts}


def _program(
    name: str, command: tuple[str, ...], table: AgentConfig, settings: Settings, advice: str
) -> Fields:
    program, *arguments = command
    is_in_the_repository = "/" in program and not program.startswith(("/", "~"))
    if not is_in_the_repository:
        found = shutil.which(Path(program).expanduser(), path=settings.env.get("PATH"))
        if found is None:
            raise Refused(
                f"The agent “{name}” runs `{program}`, which is not an executable file on PATH. "
                f"{advice}"
            )
        program = str(found)
    files = [Path(word) for word in (program, *arguments) if word.startswith("/")]
    readable = [*toolchains.for_programs(files, settings.env), *map(Path, table.read)]
    return {
        "command": (program, *arguments),
        "read": around(settings.hidden, readable),
        "links": links_to([*files, *readable]),
    }
