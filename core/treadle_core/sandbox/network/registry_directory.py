"""What the proxy knows of registries during one job: their hosts, and their credentials."""

import asyncio
import hashlib
import json
import socket
import threading
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from treadle_core.config.hosts import Host
from treadle_core.files import write_whole
from treadle_core.masking import real_secrets
from treadle_core.sandbox.registries.certificates import Certificates
from treadle_core.sandbox.registries.model import PackageSettings, Registry, RegistryKind, blanked
from . import registry_discovery
from .addresses import AddressScope, reach_of
from .upstream import Upstream

_ASK_AGAIN_AFTER_S = {True: 24 * 3600, False: 600}


class Directory:
    def __init__(
        self,
        settings: PackageSettings,
        certificates: Certificates,
        env: Mapping[str, str],
        cache: Path,
    ) -> None:
        """`env` finds this machine's package managers."""
        self.upstream = Upstream(settings)
        self.certificates = certificates
        self.mirrors = tuple(dict.fromkeys(Host.parse(mirror.url) for mirror in settings.mirrors))
        self.with_credentials = [
            Host.parse(credential.prefix) for credential in settings.credentials
        ]
        self.proxy_has_a_password = any("@" in proxy for proxy in settings.proxies.values())
        self._settings = settings
        self._env = env
        key = repr((settings.mirrors, settings.defaults, env.get("PATH"))).encode()
        self._file = cache / f"registries-{hashlib.sha256(key).hexdigest()[:16]}.json"
        self._fresh_until = 0.0
        self._asking = threading.Lock()
        # Files on a mirror's own host that its credential opens, though they lie outside it.
        self._listed: dict[str, str] = {}

    @cached_property
    def places(self) -> dict[Host, AddressScope]:
        """The built-in registries, and the hosts that any registry's files come from."""
        with suppress(OSError, ValueError):
            saved = json.loads(self._file.read_text())
            self._fresh_until = saved["until"]
            return {
                Host.parse(host): AddressScope(reach) for host, reach in saved["places"].items()
            }
        return {}

    async def reach(self, host: Host) -> AddressScope | None:
        if not self._known_reach(host):
            await asyncio.to_thread(self._discover)
        return self._known_reach(host)

    def origins_to_read(self, host: Host) -> list[str]:
        """For a mirror whose requests the proxy reads: one with a credential, or without TLS.

        There are two if the settings leave its scheme open, and then the plain one comes first.
        """
        plain = [mirror.url for mirror in self._settings.mirrors if mirror.url.startswith("http:")]
        urls = (*(credential.prefix for credential in self._settings.credentials), *plain)
        return sorted(
            {urljoin(url, "/").removesuffix("/") for url in urls if Host.parse(url) == host}
        )

    def credential_for(self, url: str) -> str | None:
        path = urlsplit(url).path
        if ".." in unquote(path).replace("\\", "/").replace(";", "/").split("/"):
            return None
        for credential in sorted(self._settings.credentials, key=lambda one: -len(one.prefix)):
            start = urlsplit(credential.prefix).path
            if Host.parse(credential.prefix) == Host.parse(url) and f"{path}/".startswith(start):
                # There npm's registries keep accounts and tokens, and no packages.
                is_the_account = unquote(path.removeprefix(start)).lstrip("/").startswith("-/")
                return None if is_the_account else credential.authorization
        return self._listed.get(url.removesuffix(".metadata"))

    def with_its_token(self, url: str) -> str:
        """For a mirror that has one in its path, which the sandbox knows only blanked."""
        for one in self._settings.credentials:
            if one.path_token and f"{url}/".startswith(one.prefix):
                return url.replace(blanked(one.path_token), one.path_token, 1)
        return url

    def without_secrets(self, answer: bytes) -> bytes:
        """Of the same length. Some mirrors repeat a credential in their links or their errors."""
        for secret in real_secrets(self._settings.secrets):
            answer = answer.replace(secret.encode(), blanked(secret).encode())
        return answer

    def lists_downloads(self, url: str) -> bool:
        return any(
            registry_discovery.is_index_page(mirror, url) for mirror in self._settings.mirrors
        )

    def learn(self, url: str, page: bytes, redirect: str | None) -> None:
        """From a mirror's answer: where it sends its clients for files."""
        if (host := Host.parse(url)) not in self.mirrors:
            return
        links = [urljoin(url, redirect)] if redirect else []
        for mirror in self._settings.mirrors:
            if page and registry_discovery.is_index_page(mirror, url):
                links += registry_discovery.downloads_on(mirror, url, page)
                if credential := self.credential_for(url):
                    own = (link for link in links if link.startswith(urljoin(url, "/")))
                    self._listed |= dict.fromkeys(own, credential)
        if self._add(_hosts_of(links), host):
            self._save()

    def _known_reach(self, host: Host) -> AddressScope | None:
        return max((r for place, r in [*self.places.items()] if place.covers(host)), default=None)

    def _discover(self) -> None:
        with self._asking:
            if self._fresh_until > time.time():
                return
            with ThreadPoolExecutor(max_workers=16) as pool:
                asked = [pool.submit(self._ask_manager, kind) for kind in self._settings.defaults]
                asked += [pool.submit(self._ask_registry, one) for one in self._settings.mirrors]
            self._fresh_until = time.time() + _ASK_AGAIN_AFTER_S[all(a.result() for a in asked)]
            self._save()

    def _ask_manager(self, kind: RegistryKind) -> bool:
        registries = registry_discovery.built_in_registries(kind, self._env)
        self.places.update(
            {Host.parse(registry.url): AddressScope.PRIVATE for registry in registries}
        )
        return not registries or self._ask_registry(registries[0])

    def _ask_registry(self, registry: Registry) -> bool:
        """Whether it answered."""
        credential = self.credential_for(registry.url)
        real = registry.but(url=self.with_its_token(registry.url))
        links = registry_discovery.sample_downloads(real, self.upstream, credential)
        self._add(_hosts_of(links), Host.parse(registry.url))
        return bool(links)

    def _add(self, hosts: set[Host], registry: Host) -> bool:
        if new := hosts - {*self.places, *self.mirrors}:
            self.places.update(dict.fromkeys(new, _reach_from(registry)))
        return bool(new)

    def _save(self) -> None:
        places = {str(host): reach for host, reach in [*self.places.items()]}
        with suppress(OSError):
            write_whole(self._file, json.dumps({"until": self._fresh_until, "places": places}))


def _hosts_of(links: Iterable[str]) -> set[Host]:
    hosts = set()
    for origin in {"/".join(link.split("/", 3)[:3]) for link in links if link.startswith("http")}:
        with suppress(ValueError):
            hosts.add(Host.parse(origin))
    return {host for host in hosts if not host.is_a_wildcard}


def _reach_from(registry: Host) -> AddressScope:
    """A registry may send its clients no closer to this machine than it is itself."""
    with suppress(OSError):
        return reach_of(str(socket.getaddrinfo(registry.name, None)[0][4][0]))
    return AddressScope.PUBLIC
