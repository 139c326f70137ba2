"""Checks that one of the team's MCP servers answers, and has the tools that are granted."""

import asyncio
from collections.abc import Iterator

from treadle_core.agents.team_server import TeamServer
from treadle_core.config.settings import Settings
from treadle_core.sandbox.network.upstream import Upstream
from treadle_core.sandbox.registries.settings import package_settings
from treadle_core.units import count
from .diagnosis import Diagnosis, failed, ok, warning


def examine_mcp_server(name: str, settings: Settings) -> Iterator[Diagnosis]:
    # Imported here, because it is slow and few installations have such a server.
    from treadle_core.agents.mcp_link import McpLink

    check, table, said = f"mcp {name}", settings.config.mcp[name], list[str]()
    server = TeamServer.of(table, settings.env, settings.secrets)
    link = McpLink(name, server, said.append, Upstream(package_settings(settings.env)))
    if unset := [variable for variable in table.env if variable not in settings.env]:
        detail = f"mcp.{name}.env lists what is not set: {', '.join(unset)}."
        yield warning(check, detail, f"Add it to {settings.home.dotenv}.")
    offered = {tool.name for tool in asyncio.run(link.list_tools()).tools}
    if said:
        yield failed(check, said[0].strip(), f"Correct mcp.{name}.")
    elif missing := sorted({*(table.tools or ())} - offered):
        yield failed(check, f"It has no tool {', '.join(missing)}.", f"Correct mcp.{name}.tools.")
    else:
        yield ok(check, f"it offers agents {count(len(offered), 'tool')}")
