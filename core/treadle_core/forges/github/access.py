"""Treadle's identity on GitHub, and the one place that its token may go."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field

from treadle_core.config.settings import Settings
from treadle_core.forges.addresses import Address
from treadle_core.forges.model import ForgeError
from treadle_core.frozen import Frozen
from .models import User

_PUBLIC_API = "https://api.github.com"
_TOKEN_VARIABLE = "TREADLE_GITHUB_TOKEN"
# `echo` is built into the shell, so the token is on no command line.
_CREDENTIAL_HELPER = (
    '!f() { test "$1" != get || '
    f'{{ echo username=x-access-token; echo "password=${_TOKEN_VARIABLE}"; }}; }}; f'
)


class Access(Frozen):
    api_url: str
    account: str | None
    token: str | None = Field(repr=False)
    # Proxies and certificates.
    network: dict[str, str] = Field(repr=False)

    @classmethod
    def find(cls, settings: Settings) -> Self:
        env = settings.env
        return cls(
            api_url=env.get("GITHUB_API_URL", _PUBLIC_API).strip().rstrip("/"),
            account=settings.config.github.account,
            token=env.get("GITHUB_TOKEN", "").strip() or None,
            network={
                name.lower(): value
                for name, value in env.items()
                if name.lower().endswith("_proxy") or name.startswith("SSL_CERT_")
            },
        )

    @property
    def site(self) -> Address:
        """Where this GitHub keeps its repositories."""
        api = Address.of(self.api_url)
        is_hosted = api.host == "api.github.com" or api.host.endswith(".ghe.com")
        return api._replace(host=api.host.removeprefix("api.") if is_hosted else api.host, path="")

    def check(self) -> None:
        """Raises what can be told to be wrong with no request."""
        if not self.token:
            raise ForgeError(
                "Shipping to GitHub needs a token. Set GITHUB_TOKEN in Treadle's .env."
            )
        if not self.token.isascii() or not self.token.isprintable():
            raise ForgeError("GITHUB_TOKEN holds characters that no token has. Copy it again.")
        if not self.account:
            raise ForgeError(
                "Shipping to GitHub needs the account that Treadle acts as. "
                'Put account = "LOGIN" under [github] in config.toml.'
            )
        if not self.site.is_web or not self.site.host:
            raise ForgeError(f"GITHUB_API_URL is not a web address. Give one like {_PUBLIC_API}.")

    def is_own(self, user: User | None) -> bool:
        return user is not None and user.login.lower() == (self.account or "").lower()

    def lent_to_git(self, env: Mapping[str, str]) -> dict[str, str]:
        """Git asks a helper anew for each host, where it would send a fixed header to any."""
        if not self.token:
            return dict(env)
        key, first = f"credential.{self.site.origin}.helper", int(env.get("GIT_CONFIG_COUNT", 0))
        return {
            **env,
            _TOKEN_VARIABLE: self.token,
            "GIT_CONFIG_COUNT": str(first + 2),
            # The empty value drops the operator's helpers, which would save the token.
            f"GIT_CONFIG_KEY_{first}": key,
            f"GIT_CONFIG_VALUE_{first}": "",
            f"GIT_CONFIG_KEY_{first + 1}": key,
            f"GIT_CONFIG_VALUE_{first + 1}": _CREDENTIAL_HELPER,
        }
