"""Treadle's identity on GitHub, and the one place that its token may go."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from pydantic import Field

from treadle_core.config.settings import Settings
from treadle_core.frozen import Frozen
from treadle_core.shipping.addresses import Address
from treadle_core.shipping.shapes import User
from treadle_core.shipping.trouble import Trouble

if TYPE_CHECKING:
    from treadle_core.shipping.api import Api, Cache

# Slow to import, so it is loaded only by what talks to GitHub.
API_MODULE = "treadle_core.shipping.api"
_PUBLIC_API = "https://api.github.com"
_TOKEN_VARIABLE = "TREADLE_GITHUB_TOKEN"
# `echo` is built into the shell, so the token is on no command line.
_CREDENTIAL_HELPER = (
    '!f() { test "$1" != get || '
    f'{{ echo username=x-access-token; echo "password=${_TOKEN_VARIABLE}"; }}; }}; f'
)

Answer = TypeVar("Answer")


class Access(Frozen):
    api_url: str
    account: str | None
    token: str | None = Field(repr=False)
    # Proxies and certificates.
    network: dict[str, str] = Field(repr=False)

    @classmethod
    def find(cls, settings: Settings) -> "Access":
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

    def connect(self, cache: "Cache | None" = None) -> "Api":
        if not self.token:
            raise Trouble("Shipping to GitHub needs a token. Set GITHUB_TOKEN in Treadle's .env.")
        if not self.token.isascii() or not self.token.isprintable():
            raise Trouble("GITHUB_TOKEN holds characters that no token has. Copy it again.")
        if not self.account:
            raise Trouble(
                "Shipping to GitHub needs the account that Treadle acts as. "
                'Put account = "LOGIN" under [github] in config.toml.'
            )
        if not self.site.is_web or not self.site.host:
            raise Trouble(f"GITHUB_API_URL is not a web address. Give one like {_PUBLIC_API}.")
        api: Api = importlib.import_module(API_MODULE).Api(self, {} if cache is None else cache)
        return api

    def ask(
        self, question: "Callable[[Api], Awaitable[Answer]]", cache: "Cache | None" = None
    ) -> Answer:
        """Blocks, and may be called from a thread that has an event loop of its own."""

        async def connected() -> Answer:
            async with self.connect(cache) as api:
                return await question(api)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, connected()).result()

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
