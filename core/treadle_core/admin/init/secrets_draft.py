"""Edits `.env` in memory, and saves it with its other lines kept."""

import io
import re
from collections.abc import Mapping

from dotenv.parser import parse_stream

from treadle_core.agents.account import NO_SUBSCRIPTIONS, is_a_subscription
from treadle_core.config.environment import (
    OWN_SECRETS,
    PROVIDERS,
    SUBSCRIPTION_TOKEN,
    read_environment,
)
from treadle_core.config.home import Home
from treadle_core.errors import Refused
from treadle_core.files import private_file
from treadle_core.text import straighten

_SLACK_PREFIXES = {"SLACK_BOT_TOKEN": "xoxb-", "SLACK_APP_TOKEN": "xapp-"}
MODEL_CREDENTIALS = PROVIDERS["anthropic"].keys
_ASSIGNMENT = re.compile(rf"(?:export +)?({'|'.join(OWN_SECRETS)}) *= *(.*)", re.IGNORECASE)


class SecretsDraft:
    def __init__(self, home: Home, environ: Mapping[str, str]) -> None:
        self.path = home.dotenv
        self._environ = environ
        self._saved = read_environment(self.path, {})
        self._changes: dict[str, str] = {}

    def where_set(self, *names: str) -> str | None:
        """Where one of these variables is set already."""
        if self.overriding(*names):
            return "in the environment"
        return "saved" if self._saved.keys() & names else None

    def overriding(self, *names: str) -> list[str]:
        return [name for name in names if self._environ.get(name)]

    def set_slack_token(self, name: str, typed: str) -> str:
        token, prefix = _read(typed)[1], _SLACK_PREFIXES[name]
        if not token.startswith(prefix) or token == prefix:
            raise Refused(f"That is not the token asked for, which starts with {prefix}.")
        self._changes[name] = token
        return name

    def set_model_credential(self, typed: str) -> str:
        """Returns the variable that it goes into."""
        name, secret = _read(typed)
        if is_a_subscription(secret) or name == SUBSCRIPTION_TOKEN:
            raise Refused(NO_SUBSCRIPTIONS)
        name = name or MODEL_CREDENTIALS[0] * secret.startswith("sk-ant-")
        if name not in MODEL_CREDENTIALS:
            raise Refused(
                "Anthropic's keys start with sk-ant-. For a gateway's, put the "
                "variable in front: ANTHROPIC_AUTH_TOKEN=… or ANTHROPIC_API_KEY=…"
            )
        self._changes[name] = secret
        return name

    @property
    def displaced(self) -> list[str]:
        """Saved credentials that would be used in place of a new one, so are commented out."""
        ranks = [rank for rank, name in enumerate(MODEL_CREDENTIALS) if name in self._changes]
        return [name for name in MODEL_CREDENTIALS[: min(ranks, default=0)] if name in self._saved]

    def save(self) -> bool:
        """Whether there was anything to write."""
        if self._changes.items() <= self._saved.items() and not self.displaced:
            if self.path.exists():
                self.path.chmod(0o600)
            return False
        with private_file(self.path) as file:
            file.write(self._edited().encode())
        return True

    def _edited(self) -> str:
        before = self.path.read_text("utf-8-sig") if self.path.exists() else ""
        new = {name: f"{name}={value}\n" for name, value in self._changes.items()}
        entries = []
        for binding in parse_stream(io.StringIO(before)):
            name, text = (binding.key or "").upper(), binding.original.string
            entry = text.lstrip()
            gap = text.removesuffix(entry)
            if name in self._changes:
                entry = new.pop(name, "")
            elif name in self.displaced:
                entry = f"# {entry}"
            entries.append(gap + entry)
        kept = "".join(entries)
        return kept + ("\n" if kept and not kept.endswith("\n") else "") + "".join(new.values())


def _read(typed: str) -> tuple[str, str]:
    """The variable, if a whole line of a `.env` was pasted, and the secret."""
    text = straighten(typed).strip()
    assignment = _ASSIGNMENT.fullmatch(text)
    name, value = (assignment[1].upper(), assignment[2]) if assignment else ("", text)
    secret = value.strip("\"'`")
    if not re.fullmatch(r"[\w.~+/=:@-]+", secret, re.ASCII):
        raise Refused("That holds a space or another character that no token has. Copy it again.")
    return name, secret
