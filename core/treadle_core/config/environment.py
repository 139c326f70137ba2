"""Secrets and addresses, from the process's environment or from `.env`."""

from collections.abc import Mapping
from pathlib import Path

from dotenv import dotenv_values

MODEL_CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
NEVER_SHARED = (
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
    "SLACK_SIGNING_SECRET",
    "GITHUB_TOKEN",
    "TREADLE_DATABASE_URL",
)
OWN_SECRETS = NEVER_SHARED + MODEL_CREDENTIALS


def read_environment(dotenv: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """The process's own variables win over the file's. An empty variable counts as unset."""
    saved = {
        name.upper() if name.upper() in OWN_SECRETS else name: value.strip("“”‘’")
        for name, value in dotenv_values(dotenv, encoding="utf-8-sig", interpolate=False).items()
        if value
    }
    return saved | {name: value for name, value in environ.items() if value}
