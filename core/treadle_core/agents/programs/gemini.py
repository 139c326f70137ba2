"""Google's Gemini CLI."""

import json
from collections.abc import Sequence
from dataclasses import replace

from treadle_core.agents.protocol import AgentRun

_SETTINGS = {
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "hooksConfig": {"enabled": False},
    # The prompt has the base's instructions, and the checkout's may be an earlier tick's.
    "skills": {"enabled": False},
}


def adapt(command: Sequence[str], agent_run: AgentRun) -> tuple[Sequence[str], AgentRun]:
    has_a_key = "GEMINI_API_KEY" in agent_run.sandbox.env
    sign_in = {"security": {"auth": {"selectedType": "gemini-api-key"}}} if has_a_key else {}
    home = agent_run.settings_folder({".gemini/settings.json": json.dumps(_SETTINGS | sign_in)})
    env = {
        "GEMINI_CLI_HOME": str(home),
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_PTY_INFO": "child_process",
    }
    folders = (*agent_run.folders, agent_run.attachments)
    options = [
        *("--skip-trust", *(f"--include-directories={folder}" for folder in folders)),
        *([f"--model={agent_run.model}"] if agent_run.model else []),
        # Or it would start those that the checkout's settings name.
        f"--allowed-mcp-server-names={','.join(agent_run.mcp_servers) or 'none'}",
    ]
    given = ["--acp" if word == "--experimental-acp" else word for word in command]
    return [*given, *options], replace(agent_run.with_env(env), model=None)
