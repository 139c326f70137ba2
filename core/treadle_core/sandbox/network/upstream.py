"""Connects to a host outside, as this machine does: through the operator's proxy, if any."""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

from treadle_core.config.hosts import LOCALHOST, Host
from treadle_core.sandbox.registries.model import PackageSettings
from .addresses import AddressScope, reach_of

_CONNECT_WITHIN_S = 15


class Upstream:
    def __init__(self, settings: PackageSettings) -> None:
        self._settings = settings

    def proxy_for(self, host: Host, *, is_plain: bool = False) -> str | None:
        proxies = self._settings.proxies
        if host.is_loopback or proxy_bypass_environment(str(host), proxies):
            return None
        proxy = proxies.get("http" if is_plain or host.port == 80 else "https") or proxies.get(
            "all"
        )
        return proxy and (proxy if "://" in proxy else f"http://{proxy}")

    async def addresses(self, host: Host) -> list[str]:
        if host.name == LOCALHOST:
            # Whatever the hosts file says, a server may listen on either alone.
            return ["127.0.0.1", "::1"]
        with suppress(OSError, UnicodeError):
            events = asyncio.get_running_loop()
            found = await events.getaddrinfo(host.name, None, type=socket.SOCK_STREAM)
            return list(dict.fromkeys(str(entry[4][0]) for entry in found))
        return []

    async def connect(self, host: Host, addresses: Sequence[str]) -> socket.socket:
        """To one of the addresses that were vetted. The name is not looked up a second time."""
        assert host.port
        # A database's client takes no notice of proxy settings either.
        is_nearby = any(reach_of(address) > AddressScope.PUBLIC for address in addresses)
        if (proxy := self.proxy_for(host)) and (host.port == 443 or not is_nearby):
            return await _through(proxy, host.name, host.port)
        failure: OSError = ConnectionError(f"{host} has no address")
        for address in addresses:
            link = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
            link.setblocking(False)
            try:
                async with asyncio.timeout(_CONNECT_WITHIN_S):
                    await asyncio.get_running_loop().sock_connect(link, (address, host.port))
            except OSError as error:
                link.close()
                failure = error
            else:
                return link
        raise failure

    def trust(self, host: Host) -> ssl.SSLContext | bool:
        """False where the operator's own settings turn verification off."""
        is_exempt = any(exempt.covers(host) for exempt in self._settings.unverified)
        return False if is_exempt else self.trusted

    @cached_property
    def trusted(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        for file in self._settings.certificates:
            context.load_verify_locations(file)
        return context


async def _through(proxy: str, name: str, port: int) -> socket.socket:
    # Imported here, because most machines have no proxy.
    from python_socks import ProxyError
    from python_socks.async_.asyncio import Proxy

    try:
        client = Proxy.from_url(proxy.replace("socks5h:", "socks5:").rstrip("/"), rdns=True)
        link: socket.socket = await client.connect(name, port, timeout=_CONNECT_WITHIN_S)
    except (ProxyError, ValueError) as error:
        raise ConnectionError(str(error)) from None
    return link
