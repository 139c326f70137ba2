"""Puts together what a job process needs from the loop and the settings as they stand."""

import os
import shutil
from pathlib import Path
from typing import get_args

from treadle_core.agents.acp.agent import AcpAgent
from treadle_core.agents.claude.account import Account
from treadle_core.agents.claude.agent import ClaudeAgent
from treadle_core.agents.command import CommandAgent
from treadle_core.agents.providers import hosts_of_provider
from treadle_core.config.schema import AgentConfig
from treadle_core.config.settings import Settings
from treadle_core.errors import Refused
from treadle_core.jobs.job_input import AnyAgent, JobInput
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.sandbox import toolchains
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.paths import PathName, around, links_to
from treadle_core.sandbox.policy import policy_for, require_sandbox
from treadle_core.sandbox_level import SandboxLevel
from treadle_core.text import named
from treadle_core.workspace.git import remote_access
from .plan import project_config


def build_job_input(loop: Loop, settings: Settings, agent: AnyAgent | None) -> JobInput:
    config, project = settings.config, project_config(settings.config, loop.spec)
    # A change to the configuration can tighten a loop's sandbox, and never loosens it.
    level = min(config.sandbox, loop.spec.sandbox, key=get_args(SandboxLevel).index)
    held_out = project.hidden_read if project else ()
    repo = loop.spec.project.repo if loop.spec.project else os.devnull
    env = toolchains.without_programs_of(repo, settings.env)
    return JobInput(
        loop=loop,
        home=settings.home.path,
        policy=policy_for(project, env, config.limits, hidden=_hidden(settings), level=level),
        held_out=Grants(read=around([settings.home.path], held_out), links=links_to(held_out)),
        agent=agent,
        git_env=remote_access(settings.env),
        secrets=settings.secrets,
        setup_limit=config.limits.setup_timeout,
        check_limit=config.limits.check_timeout,
        daily_cost=config.limits.daily_cost,
    )


def _hidden(settings: Settings) -> list[PathName]:
    held_out = [path for table in settings.config.projects.values() for path in table.hidden_read]
    return [settings.home.path, *held_out]


def check_can_run(spec: Spec, settings: Settings) -> None:
    require_sandbox(spec.sandbox, project_config(settings.config, spec), settings.env)
    for agent in {spec.agent, *(agent for part in spec.parts.values() for agent in part.agents)}:
        agent_for(spec.but(agent=agent), settings)


def agent_for(spec: Spec, settings: Settings) -> AnyAgent:
    name = named(spec.agent, settings.config.agent_names, "agent")
    if table := settings.config.agents.get(name):
        return _configured_agent(name, table, settings)
    project, env = project_config(settings.config, spec), settings.env
    return ClaudeAgent(
        account=Account.find(env),
        web=project.web if project else True,
        proxies={name: value for name, value in env.items() if name.lower().endswith("_proxy")},
    )


def _configured_agent(name: str, table: AgentConfig, settings: Settings) -> AcpAgent | CommandAgent:
    program, *arguments = table.acp or table.command
    is_in_the_repository = "/" in program and not program.startswith(("/", "~"))
    if not is_in_the_repository:
        found = shutil.which(Path(program).expanduser(), path=settings.env.get("PATH"))
        if found is None:
            raise Refused(
                f"The agent “{name}” runs `{program}`, which is not an executable file on PATH. "
                f"Install it, or correct agents.{name}.{'acp' if table.acp else 'command'}."
            )
        program = str(found)
    files = [Path(word) for word in (program, *arguments) if word.startswith("/")]
    readable = [*toolchains.for_programs(files, settings.env), *map(Path, table.read)]
    env = {name: settings.env[name] for name in table.env if name in settings.env}
    return (AcpAgent if table.acp else CommandAgent)(
        command=(program, *arguments),
        env=env,
        read=around(_hidden(settings), readable),
        links=links_to([*files, *readable]),
        hosts=hosts_of_provider(arguments, env) if table.hosts is None else table.hosts,
    )
