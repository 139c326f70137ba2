"""Puts together what a job process needs from the loop and the settings as they stand."""

import os
from typing import get_args

from treadle_core.agents.team_server import TeamServer
from treadle_core.config.schema import Config, ProjectConfig
from treadle_core.config.settings import Settings
from treadle_core.config.values import is_git_url
from treadle_core.forges.addresses import Address
from treadle_core.forges.protocol import Forge
from treadle_core.forges.target import forge_of
from treadle_core.jobs.job_input import AnyAgent, JobInput
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Identity, Spec
from treadle_core.sandbox import toolchains
from treadle_core.sandbox.backends.protocol import Grants
from treadle_core.sandbox.paths import around, links_to
from treadle_core.sandbox.policy import policy_for, require_sandbox
from treadle_core.sandbox_level import SandboxLevel
from treadle_core.workspace.committer import Committer
from treadle_core.workspace.git import OWN_EMAIL, remote_access
from .build_agent import agent_for
from .plan import project_config


def build_job_input(loop: Loop, settings: Settings, agent: AnyAgent | None) -> JobInput:
    config, project = settings.config, project_config(settings.config, loop.spec)
    # A change to the configuration can tighten a loop's sandbox, and never loosens it.
    level = min(config.sandbox, loop.spec.sandbox, key=get_args(SandboxLevel).index)
    held_out = project.hidden_read if project else ()
    repo = loop.spec.project.repo if loop.spec.project else os.devnull
    env = toolchains.without_programs_of(repo, settings.env)
    has_tools = agent and agent.takes_tools and loop.next_job and loop.next_job.has_team_tools
    policy = policy_for(project, env, config.limits, hidden=settings.hidden, level=level)
    return JobInput(
        loop=loop,
        home=settings.home.path,
        policy=policy,
        held_out=Grants(read=around([settings.home.path], held_out), links=links_to(held_out)),
        agent=agent,
        prices=config.prices if agent else {},
        team_servers=_team_servers(project, settings) if has_tools else {},
        git_env=remote_access(settings.env),
        forge=None if loop.baseline else _forge_that_has(repo, settings),
        committer=_committer(loop, project, config),
        secrets=(*settings.secrets, *(one.path_token for one in policy.packages.with_path_tokens)),
        setup_limit=config.limits.setup_timeout,
        check_limit=config.limits.check_timeout,
        daily_cost=config.limits.daily_cost,
    )


def _forge_that_has(repo: str, settings: Settings) -> Forge | None:
    if not (is_git_url(repo) and (address := Address.of(repo)).repository):
        return None
    forge = forge_of(settings)
    return forge if forge.has_credentials and forge.has_login_for(address) else None


def _committer(loop: Loop, project: ProjectConfig | None, config: Config) -> Committer:
    listed = config.users.get(loop.origin.user)
    unlisted = None if loop.origin.team else loop.spec.author
    return Committer(
        email=config.commits.email or OWN_EMAIL,
        author=Identity(name=listed.name, email=listed.email) if listed else unlisted,
        signs_off=bool(project and project.sign_off),
        signing_key=config.commits.signing_key,
    )


def _team_servers(project: ProjectConfig | None, settings: Settings) -> dict[str, TeamServer]:
    granted = {name.lower() for name in project.mcp} if project else set()
    tables = {name: one for name, one in settings.config.mcp.items() if name.lower() in granted}
    return {name: TeamServer.of(tables[name], settings.env, settings.secrets) for name in tables}


def check_can_run(spec: Spec, settings: Settings) -> None:
    require_sandbox(spec.sandbox, project_config(settings.config, spec), settings.env)
    for agent in {spec.agent, *(agent for part in spec.parts.values() for agent in part.agents)}:
        agent_for(spec.but(agent=agent), settings)
