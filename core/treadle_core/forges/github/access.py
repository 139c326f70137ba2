"""Treadle's identity on GitHub, and the one place that its token may go."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field

from treadle_core.config.environment import GITHUB_APP_KEY
from treadle_core.config.settings import Settings
from treadle_core.forges.addresses import Address
from treadle_core.forges.model import ForgeError
from treadle_core.frozen import Frozen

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
    app_id: str | None = None
    # The key itself, or the path of its file.
    app_key: str | None = Field(None, repr=False)

    @classmethod
    def find(cls, settings: Settings) -> Self:
        env = settings.env
        return cls(
            api_url=env.get("GITHUB_API_URL", _PUBLIC_API).strip().rstrip("/"),
            account=settings.config.github.account,
            token=env.get("GITHUB_TOKEN", "").strip() or None,
            app_id=env.get("GITHUB_APP_ID", "").strip() or None,
            app_key=env.get(GITHUB_APP_KEY, "").strip() or None,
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

    @property
    def has_credentials(self) -> bool:
        return bool(self.token or self.app_id)

    @property
    def credentials(self) -> str:
        return "the GitHub App" if self.app_id else "GITHUB_TOKEN"

    def check(self) -> None:
        """Raises what can be told to be wrong with no request."""
        if not self.site.is_web or not self.site.host:
            raise ForgeError(f"GITHUB_API_URL is not a web address. Give one like {_PUBLIC_API}.")
        if bool(self.app_id) != bool(self.app_key):
            raise ForgeError(f"A GitHub App needs both GITHUB_APP_ID and {GITHUB_APP_KEY}.")
        if self.app_id:
            return
        if not self.token:
            raise ForgeError(
                "Shipping to GitHub needs a token. Set GITHUB_TOKEN in Treadle's .env, "
                f"or GITHUB_APP_ID and {GITHUB_APP_KEY}."
            )
        if not self.token.isascii() or not self.token.isprintable():
            raise ForgeError("GITHUB_TOKEN holds characters that no token has. Copy it again.")
        if not self.account:
            raise ForgeError(
                "Shipping to GitHub needs the account that Treadle acts as. "
                'Put account = "LOGIN" under [github] in config.toml.'
            )

    def for_git(self, env: Mapping[str, str], token: str) -> dict[str, str]:
        """Git asks a helper anew for each host, where it would send a fixed header to any."""
        key, first = f"credential.{self.site.origin}.helper", int(env.get("GIT_CONFIG_COUNT", 0))
        return {
            **env,
            _TOKEN_VARIABLE: token,
            "GIT_CONFIG_COUNT": str(first + 2),
            # The empty value drops the operator's helpers, which would save the token.
            f"GIT_CONFIG_KEY_{first}": key,
            f"GIT_CONFIG_VALUE_{first}": "",
            f"GIT_CONFIG_KEY_{first + 1}": key,
            f"GIT_CONFIG_VALUE_{first + 1}": _CREDENTIAL_HELPER,
        }
