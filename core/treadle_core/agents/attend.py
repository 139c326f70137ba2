"""Runs an agent with what serves it from outside the sandbox: the gateway and the team's tools."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

from treadle_core.config.hosts import Host
from treadle_core.config.schema import PriceConfig
from treadle_core.loop.outcomes import AgentEnd
from .protocol import Agent, AgentRun
from .team_server import TeamServer

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal

    from .gateway.server import Gateway


def slow_imports(agent: Agent, servers: Mapping[str, TeamServer]) -> list[str]:
    gateway, tools = f"{__package__}.gateway.server", f"{__package__}.mcp_proxy"
    beside = [*[gateway] * bool(agent.accounts), *[tools] * bool(servers)]
    return [agent.slow_import, *beside, *["anyio.from_thread"] * bool(beside)]


def attend(
    agent: Agent,
    agent_run: AgentRun,
    prices: Mapping[str, PriceConfig],
    servers: Mapping[str, TeamServer],
) -> AgentEnd:
    agent_run = replace(agent_run, sandbox=agent.sandbox_from(agent_run.sandbox))
    if not (agent.accounts or servers):
        return agent.work(agent_run)
    from anyio.from_thread import start_blocking_portal

    # In a thread of their own, since the main one waits for the agent and takes the signals.
    with start_blocking_portal() as portal, ExitStack() as stack:
        gateway = None
        if agent.accounts:
            gateway, agent_run = _open_gateway(agent, agent_run, prices, portal, stack)
        if servers:
            agent_run = _open_mcp_proxy(servers, agent_run, portal, stack)
        end = agent.work(agent_run)
    return gateway.verdict(end) if gateway else end


def _open_gateway(
    agent: Agent,
    agent_run: AgentRun,
    prices: Mapping[str, PriceConfig],
    portal: "BlockingPortal",
    stack: ExitStack,
) -> tuple["Gateway", AgentRun]:
    from .gateway.prices import PriceList
    from .gateway.server import Gateway

    sandbox, channel = agent_run.sandbox, agent_run.channel
    agent_run.costs.charge(Decimal(0), metered=True)
    gateway = Gateway(
        agent.accounts,
        PriceList(prices, agent_run.model),
        agent_run.costs,
        sandbox.firewall.registries.upstream,
        on_answered=channel.require_receipts() if channel and agent.is_claude_code else None,
        on_closed=sandbox.supervisor.kill_all,
    )
    url = stack.enter_context(portal.wrap_async_context_manager(gateway.serving()))
    env = {k: v for one in agent.accounts for k, v in one.variables(url, gateway.token).items()}
    if sandbox.firewall.is_open:
        direct = ",".join(filter(None, ["127.0.0.1", sandbox.env.get("NO_PROXY")]))
        env |= {"NO_PROXY": direct, "no_proxy": direct}
    # The project may have been granted a real key, and the agent must not find it.
    real = {account.secret for account in agent.accounts}
    env |= {name: gateway.token for name, value in sandbox.env.items() if value.strip() in real}
    sandbox = sandbox.allowing(hosts=[Host.parse(url)], env=env)
    apis = tuple(account.api for account in agent.accounts)
    return gateway, replace(agent_run, sandbox=sandbox, apis=apis)


def _open_mcp_proxy(
    servers: Mapping[str, TeamServer],
    agent_run: AgentRun,
    portal: "BlockingPortal",
    stack: ExitStack,
) -> AgentRun:
    from .mcp_proxy import McpProxy

    proxy = McpProxy(servers, agent_run.transcript, agent_run.sandbox.firewall.registries.upstream)
    port = stack.enter_context(portal.wrap_async_context_manager(proxy.serving()))
    sandbox = agent_run.sandbox.allowing(hosts=[Host.parse(f"127.0.0.1:{port}")], env={})
    commands = {name: proxy.command(name, port) for name in servers}
    return replace(agent_run, sandbox=sandbox, mcp_servers=commands)
