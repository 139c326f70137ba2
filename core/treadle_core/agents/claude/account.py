"""The account that Claude Code is run with, and what it may reach."""

from collections.abc import Mapping

from treadle_core.config.environment import MODEL_CREDENTIALS
from treadle_core.errors import Refused
from treadle_core.frozen import Frozen


class Account(Frozen):
    url: str
    variable: str
    secret: str

    @classmethod
    def find(cls, env: Mapping[str, str]) -> "Account":
        variable = next((name for name in MODEL_CREDENTIALS if name in env), None)
        if variable is None:
            raise Refused(
                "Claude Code needs a credential. Set ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN or "
                "CLAUDE_CODE_OAUTH_TOKEN (from `claude setup-token`), in the environment or in "
                "the .env file of Treadle's home."
            )
        secret = env[variable].strip()
        if not (secret.isascii() and secret.isprintable()):
            raise Refused(f"{variable} holds characters that no key has. Copy it again.")
        url = env.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com").rstrip("/")
        if not url.startswith(("http://", "https://")):
            raise Refused("ANTHROPIC_BASE_URL must start with https:// or http://.")
        return cls(url=url, variable=variable, secret=secret)

    @property
    def header(self) -> dict[str, str]:
        if self.variable == "ANTHROPIC_API_KEY":
            return {"x-api-key": self.secret}
        return {"authorization": f"Bearer {self.secret}"}


class ClaudeSettings(Frozen):
    account: Account
    web: bool
    # The variables with which the gateway reaches the provider.
    proxies: dict[str, str]
