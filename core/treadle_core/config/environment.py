"""Secrets and addresses, from the process's environment or from `.env`."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from dotenv.parser import parse_stream

from treadle_core.errors import Refused

Api = Literal["anthropic", "openai", "gemini"]


class Provider(NamedTuple):
    """The variables that its own programs read. Of the keys, the first that is set is used."""

    keys: tuple[str, ...]
    address: str
    headers: str
    usual_url: str

    def header_lines(self, env: Mapping[str, str]) -> list[str]:
        """Gemini's are set apart by commas, and the others' by line breaks."""
        between = r"\n|,(?= *[\w-]+ *:)" if "GEMINI" in self.headers else r"\n"
        return [*filter(None, map(str.strip, re.split(between, env.get(self.headers, ""))))]


PROVIDERS: dict[Api, Provider] = {
    "anthropic": Provider(
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        *("ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", "https://api.anthropic.com"),
    ),
    "openai": Provider(
        ("OPENAI_API_KEY",),
        *("OPENAI_BASE_URL", "OPENAI_CUSTOM_HEADERS", "https://api.openai.com/v1"),
    ),
    "gemini": Provider(
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        *("GOOGLE_GEMINI_BASE_URL", "GEMINI_CLI_CUSTOM_HEADERS"),
        "https://generativelanguage.googleapis.com",
    ),
}
SUBSCRIPTION_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
MODEL_KEYS = tuple(name for provider in PROVIDERS.values() for name in provider.keys)
GITHUB_APP_KEY = "GITHUB_APP_PRIVATE_KEY"
NEVER_SHARED = (
    "SLACK_BOT_TOKEN",
    "SLACK_APP_TOKEN",
    "SLACK_SIGNING_SECRET",
    "GITHUB_TOKEN",
    GITHUB_APP_KEY,
    "GITHUB_WEBHOOK_SECRET",
    "TREADLE_DATABASE_URL",
)
OWN_SECRETS = (*NEVER_SHARED, *PROVIDERS["anthropic"].keys, SUBSCRIPTION_TOKEN)
_OWN_NAMES = (
    *(*OWN_SECRETS, *MODEL_KEYS, "SLACK_API_URL", "GITHUB_API_URL", "GITHUB_APP_ID"),
    *(name for provider in PROVIDERS.values() for name in (provider.address, provider.headers)),
)


def read_environment(
    dotenv: Path, environ: Mapping[str, str], *, skips_bad_lines: bool = False
) -> dict[str, str]:
    """The process's own variables win over the file's. An empty variable counts as unset."""
    saved = dict(_assignments(dotenv, skips_bad_lines)) if dotenv.exists() else {}
    return {name: value for source in (saved, environ) for name, value in source.items() if value}


def read_environment_leniently(dotenv: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """For when the file may have an error: even a stop must find the right database."""
    try:
        return read_environment(dotenv, environ, skips_bad_lines=True)
    except (OSError, UnicodeError):
        return {name: value for name, value in environ.items() if value}


def _assignments(dotenv: Path, skips_bad_lines: bool) -> Iterator[tuple[str, str]]:
    with dotenv.open(encoding="utf-8-sig") as file:
        for name, value, original, is_broken in parse_stream(file):
            if (is_broken or (name and value is None)) and not skips_bad_lines:
                blank_lines = original.string.removesuffix(original.string.lstrip()).count("\n")
                # Without the line itself, which is likely to hold a secret.
                raise Refused(
                    f"Line {original.line + blank_lines} of {dotenv} cannot be read. "
                    "Write it as NAME=value, or put # before it."
                )
            if name and value is not None:
                yield name.upper() if name.upper() in _OWN_NAMES else name, value.strip("“”„‘’")
