"""One of the team's MCP servers, with the credentials that it runs with."""

import os
from collections.abc import Mapping
from datetime import timedelta
from string import Template
from typing import Self

from treadle_core.config.schema import McpConfig
from treadle_core.frozen import Frozen

_ALWAYS_PASSED = (
    *("PATH", "HOME", "USER", "LANG", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
    *("HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy"),
)


class TeamServer(Frozen):
    command: tuple[str, ...]
    url: str | None
    env: dict[str, str]
    headers: dict[str, str]
    # None stands for all.
    tools: tuple[str, ...] | None
    timeout: timedelta
    # What its answers must not hold.
    secrets: tuple[str, ...]

    @classmethod
    def of(cls, table: McpConfig, env: Mapping[str, str], secrets: tuple[str, ...]) -> Self:
        own = {name: env[name].strip() for name in table.env if name in env}
        given = table.headers or ({"Authorization": f"Bearer ${table.env[0]}"} if own else {})
        headers = {name: Template(text).safe_substitute(own) for name, text in given.items()}
        return cls(
            command=tuple(map(os.path.expanduser, table.command)),
            url=table.url,
            env={name: env[name] for name in _ALWAYS_PASSED if name in env} | own,
            headers=headers,
            tools=table.tools,
            timeout=table.timeout,
            secrets=secrets,
        )
