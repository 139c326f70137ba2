"""Puts together what a tick process needs from the loop and the settings as they stand."""

import shutil
from pathlib import Path

from treadle_core.agents.acp.agent import AcpAgent
from treadle_core.agents.claude.agent import Account, ClaudeAgent
from treadle_core.agents.command import CommandAgent
from treadle_core.config.schema import AgentConfig
from treadle_core.config.settings import Settings
from treadle_core.engine.plan import project_config
from treadle_core.loop.model import Loop
from treadle_core.loop.spec import Spec
from treadle_core.loop.states import Prepare, Refresh, Ship
from treadle_core.refusal import Refused
from treadle_core.sandbox import toolchains
from treadle_core.sandbox.policy import around, policy_for, require_sandbox, without
from treadle_core.shipping.access import Access
from treadle_core.spelling import named
from treadle_core.tick.order import AnyAgent, Order
from treadle_core.workspace.git import remote_access


def order_for(loop: Loop, settings: Settings, agent: AnyAgent | None) -> Order:
    config = settings.config
    enforced = config.sandbox or loop.spec.sandboxed
    project = project_config(config, loop.spec)
    policy = policy_for(project, settings.env, hidden=settings.home.path, enforced=enforced)
    held_out = _held_out(settings)
    return Order(
        loop=loop,
        home=settings.home.path,
        policy=policy.but(
            read=without(held_out, policy.read), write=without(held_out, policy.write)
        ),
        hidden_read=around(settings.home.path, project.hidden_read if project else ()),
        agent=agent,
        git_env=remote_access(settings.env),
        github=Access.find(settings) if _talks_to_github(loop) else None,
        secrets=settings.secrets,
        setup_limit=config.limits.setup_timeout,
        check_limit=config.limits.check_timeout,
        daily_cost=config.limits.daily_cost,
    )


def _held_out(settings: Settings) -> list[str]:
    return [path for table in settings.config.projects.values() for path in table.hidden_read]


def _talks_to_github(loop: Loop) -> bool:
    if loop.matter and loop.only_inspects:
        return loop.matter.target is not None and isinstance(loop.next_job, Prepare)
    target = loop.spec.ship
    return bool(target and target.github) and isinstance(loop.next_job, Ship | Refresh)


def check_can_run(spec: Spec, settings: Settings) -> None:
    if spec.sandboxed:
        require_sandbox(project_config(settings.config, spec), settings.env)
    for entrant in spec.field.entrants if spec.field else [spec]:
        agent_for(spec.but(agent=entrant.agent), settings)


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
    return (AcpAgent if table.acp else CommandAgent)(
        command=(program, *arguments),
        env={name: settings.env[name] for name in table.env if name in settings.env},
        read=without(_held_out(settings), around(settings.home.path, readable)),
    )
