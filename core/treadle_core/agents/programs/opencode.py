"""opencode, which can use any of the providers."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from treadle_core.agents.protocol import AgentRun
from treadle_core.config.environment import PROVIDERS, Api

# Its name for each, what it expects at the end of the address, and how its models' names start.
_PROVIDERS: dict[Api, tuple[str, str, str]] = {
    "anthropic": ("anthropic", "/v1", "claude"),
    "openai": ("openai", "", "gpt"),
    "gemini": ("google", "/v1beta", "gemini"),
}
_USUAL_GEMINI = "gemini-2.5-pro"
_SWITCHED_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "SHARE"),
    # The prompt has the base's instructions, and the checkout's may be an earlier tick's.
    *("CLAUDE_CODE", "PROJECT_CONFIG", "EXTERNAL_SKILLS"),
)


def adapt(command: Sequence[str], agent_run: AgentRun) -> tuple[Sequence[str], AgentRun]:
    """Without the gateway, its settings are the operator's own."""
    if not agent_run.apis:
        return command, agent_run
    env, providers = agent_run.sandbox.env, dict[str, Any]()
    for api in agent_run.apis:
        (name, ending, _), usual = _PROVIDERS[api], PROVIDERS[api]
        key = next(env[variable] for variable in usual.keys if variable in env)
        providers[name] = {"options": {"baseURL": env[usual.address] + ending, "apiKey": key}}
    config = {"provider": providers, "enabled_providers": [*providers], "snapshot": False}
    # Of Google's, it would choose one that makes pictures.
    if name_given := agent_run.model or ([*providers] == ["google"] and _USUAL_GEMINI):
        provider, model = _split(name_given, [*providers])
        providers[provider]["models"] = {model: {}}
        config["model"] = f"{provider}/{model}"
    else:
        config["enabled_providers"] = [*providers][:1]
    with suppress(KeyError, ValueError, TypeError):
        config = json.loads(env["OPENCODE_CONFIG_CONTENT"]) | config
    more = {
        **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _SWITCHED_OFF},
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
    }
    # Left to itself, it takes a model's lowest effort.
    effort = agent_run.effort or "medium"
    return command, replace(agent_run.with_env(more), model=None, effort=effort)


def _split(model: str, providers: list[str]) -> tuple[str, str]:
    """A name with no provider in front goes to the one whose models are called so."""
    first, _, rest = model.partition("/")
    if rest and first in providers:
        return first, rest
    likely = (name for name, _, start in _PROVIDERS.values() if start in model.lower())
    return next((name for name in likely if name in providers), providers[0]), model
