"""OpenAI's Codex: its own `exec` command, or its adapter for the Agent Client Protocol."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import tomlkit

from treadle_core.agents.command import end_by_status
from treadle_core.agents.protocol import Agent, AgentRun
from treadle_core.loop.outcomes import AgentEnd

_MAX_LINE_BYTES = 16_000_000
_SETTINGS = {
    # Its own sandbox cannot start inside Treadle's.
    "sandbox_mode": "danger-full-access",
    "approval_policy": "never",
    # A login shell would put the system's programs before the project's.
    "allow_login_shell": False,
    "shell_environment_policy": {"inherit": "all", "ignore_default_excludes": True},
    # The prompt has the base's instructions, and the checkout's may be an earlier tick's.
    "project_doc_max_bytes": 0,
    # Otherwise it goes without each MCP server that takes over a second to start.
    "mcp_optional_startup_grace_ms": 0,
    "check_for_update_on_startup": False,
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "features": {"plugins": False, "shell_snapshot": False},
}


class CodexAgent(Agent):
    kind: Literal["codex"] = "codex"

    def work(self, agent_run: AgentRun) -> AgentEnd:
        servers = {
            name: {"command": command[0], "args": command[1:], "startup_timeout_sec": 30}
            for name, command in agent_run.mcp_servers.items()
        }
        agent_run = _with_settings(agent_run, {"mcp_servers": servers})
        command = [*self.command, "exec", "--json", "--ephemeral", "-"]
        events, prompt = _Events(agent_run), str(agent_run.prompt)
        status = agent_run.sandbox.run(command, events, agent_run.limit, stdin=prompt)
        return end_by_status(status)


def adapt(command: Sequence[str], agent_run: AgentRun) -> tuple[Sequence[str], AgentRun]:
    """For the adapter."""
    env = {"INITIAL_AGENT_MODE": "agent-full-access"}
    if "OPENAI_API_KEY" in agent_run.sandbox.env:
        env["DEFAULT_AUTH_REQUEST"] = json.dumps({"methodId": "api-key"})
    agent_run = _with_settings(agent_run.with_env(env | dict(agent_run.sandbox.env)), {})
    return command, replace(agent_run, model=None, effort=None)


def _with_settings(agent_run: AgentRun, more: dict[str, Any]) -> AgentRun:
    effort = "xhigh" if agent_run.effort == "max" else agent_run.effort
    chosen = {"model": agent_run.model, "model_reasoning_effort": effort}
    settings = _SETTINGS | more | {key: value for key, value in chosen.items() if value}
    # Its built-in provider would first try a WebSocket, which no gateway takes.
    if url := agent_run.sandbox.env.get("OPENAI_BASE_URL"):
        provider = {"name": "gateway", "base_url": url, "env_key": "OPENAI_API_KEY"}
        settings |= {"model_provider": "gateway", "model_providers": {"gateway": provider}}
    folder = agent_run.settings_folder({"config.toml": tomlkit.dumps(settings)})
    return agent_run.with_env({"CODEX_HOME": str(folder)})


class _Events:
    """Turns its JSON lines into a log that people can read."""

    def __init__(self, agent_run: AgentRun) -> None:
        self._agent_run = agent_run
        self._rest = b""

    def feed(self, chunk: bytes) -> None:
        *lines, rest = (self._rest + chunk).split(b"\n")
        self._rest = rest[:_MAX_LINE_BYTES]
        for line in lines:
            text: str | None = line.decode(errors="replace")
            with suppress(ValueError, RecursionError):
                text = self._describe(json.loads(line))
            if text:
                self._agent_run.transcript.write(f"{text}\n")

    def _describe(self, event: object) -> str | None:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._agent_run.on_message(text)
                return text
            case {"type": "item.started", "item": {"command": str(command)}}:
                return self._agent_run.describe_call("Bash", command)
            case {"type": "item.completed", "item": {"changes": list(changes)}}:
                paths = (str(one.get("path")) for one in changes if isinstance(one, dict))
                return self._agent_run.describe_call("Edit", ", ".join(paths))
            case {"type": "error", "message": str(text)}:
                return text
            case _:
                return None
