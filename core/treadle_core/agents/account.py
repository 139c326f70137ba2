"""An account with a model provider, as its usual variables describe it."""

import re
from collections.abc import Mapping
from typing import Self

from treadle_core.config.environment import PROVIDERS, SUBSCRIPTION_TOKEN, Api
from treadle_core.errors import Refused
from treadle_core.frozen import Frozen

_KEY_HEADERS = {
    "ANTHROPIC_API_KEY": "x-api-key",
    "GEMINI_API_KEY": "x-goog-api-key",
    "GOOGLE_API_KEY": "x-goog-api-key",
}
_HEADER_VARIABLES = {"OPENAI_ORG_ID": "openai-organization", "OPENAI_PROJECT_ID": "openai-project"}
_HEADER = re.compile(r"([\w-]+) *: *([ -~]+)", re.ASCII)
NO_SUBSCRIPTIONS = (
    "Anthropic's terms do not allow Treadle to relay a Claude subscription's token. Set "
    "ANTHROPIC_API_KEY instead. If you are the only operator, you may hand your own token straight "
    f'to Claude Code: add [agents.claude] with env = ["{SUBSCRIPTION_TOKEN}"] to config.toml.'
)


def is_a_subscription(secret: str) -> bool:
    return "sk-ant-oat" in secret


class Account(Frozen):
    api: Api
    url: str
    # The one that holds the key.
    variable: str
    secret: str
    extra_headers: dict[str, str]

    @classmethod
    def find(cls, api: Api, env: Mapping[str, str]) -> Self | None:
        """None if no key is set."""
        provider = PROVIDERS[api]
        if (variable := next((name for name in provider.keys if name in env), None)) is None:
            return None
        secret = env[variable].strip()
        if not (secret.isascii() and secret.isprintable()):
            raise Refused(f"{variable} holds characters that no key has. Copy it again.")
        headers = _extra_headers(api, env)
        if any(map(is_a_subscription, (secret, *headers.values()))):
            raise Refused(NO_SUBSCRIPTIONS)
        url = env.get(provider.address, provider.usual_url).strip()
        if not url.startswith(("http://", "https://")):
            raise Refused(f"{provider.address} must start with https:// or http://.")
        if re.match(r"https?://[^/?]*@", url):
            raise Refused(f"{provider.address} holds a login. Put that in {provider.headers}.")
        return cls(api=api, url=url, variable=variable, secret=secret, extra_headers=headers)

    @property
    def headers(self) -> dict[str, str]:
        header = _KEY_HEADERS.get(self.variable)
        key = {header: self.secret} if header else {"authorization": f"Bearer {self.secret}"}
        return key | self.extra_headers

    def variables(self, gateway: str, token: str) -> dict[str, str]:
        """What an agent finds under the usual names."""
        provider = PROVIDERS[self.api]
        if self.api == "openai":
            addresses = dict.fromkeys([provider.address, "OPENAI_API_BASE"], f"{gateway}/v1")
            return {self.variable: token, **addresses}
        key = self.variable if self.api == "anthropic" else provider.keys[0]
        return {key: token, provider.address: gateway}

    def url_for(self, path: str) -> str:
        """OpenAI's addresses include the version."""
        start, mark, query = self.url.partition("?")
        path = path.removeprefix("/v1") if self.api == "openai" else path
        return f"{start.rstrip('/')}{path}{mark}{query}"


def _extra_headers(api: Api, env: Mapping[str, str]) -> dict[str, str]:
    provider, headers = PROVIDERS[api], {}
    for line in provider.header_lines(env):
        if (header := _HEADER.fullmatch(line)) is None:
            raise Refused(f"{provider.headers} needs each header as Name: value, in ASCII.")
        headers[header[1].lower()] = header[2]
    named = _HEADER_VARIABLES if api == "openai" else {}
    return {header: env[name] for name, header in named.items() if name in env} | headers
