"""Asks package managers for their registries, and registries for where their files are."""

import html
import json
import re
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urldefrag, urljoin

from treadle_core.config.hosts import Host
from treadle_core.sandbox.registries.model import Registry, RegistryKind
from treadle_core.sandbox.toolchains import uv_program
from .upstream import Upstream

# For each: a command that names its built-in registry without asking it, and how to read that.
_QUESTIONS: dict[RegistryKind, tuple[tuple[str, ...], str]] = {
    "pypi": (("uv", "pip", "install", "--help"), r"default: <https://(\S+?)>"),
    "npm": (("npm", "config", "get", "registry"), r"^https://(\S+)"),
    "cargo": (("cargo", "info", "any"), r"`https://(\S+?)config\.json`"),
    "go": (("go", "env", "GOPROXY", "GOSUMDB"), r"^(?:https://)?([\w-]+\.[\w./-]+)"),
    "maven": (("mvn", "-B", "-o", "-Dmaven.repo.local=.", "a:b:1:c"), r"central \(https://(\S+)\)"),
}
_OFFLINE = {"CARGO_HTTP_PROXY": "127.0.0.1:9", "CARGO_NET_RETRY": "0", "COLUMNS": "1000"}
# Something that every copy of each public registry has.
_SAMPLES: dict[RegistryKind, str] = {
    "pypi": "pip/",
    "npm": "ms",
    "cargo": "config.json",
    "go": "golang.org/x/text/@v/v0.14.0.zip",
    "maven": "junit/junit/4.13.2/junit-4.13.2.jar",
}
_INDEX_PAGES: dict[RegistryKind, str] = {
    "pypi": r"[\w.-]+/?",
    "npm": r"(@[\w.-]+(/|%2[fF]))?[\w.-]+",
    "cargo": r"config\.json",
}
_LIMIT_S = 10
_REQUEST_LIMIT_S = 3


def built_in_registries(kind: RegistryKind, env: Mapping[str, str]) -> list[Registry]:
    """Empty if this machine does not have that package manager."""
    (program, *arguments), pattern = _QUESTIONS[kind]
    with suppress(OSError, subprocess.TimeoutExpired), tempfile.TemporaryDirectory() as empty:
        printed = subprocess.run(
            [uv_program() if program == "uv" else program, *arguments],
            cwd=empty,
            env={**env, **_OFFLINE, "HOME": empty},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_LIMIT_S,
        ).stdout.decode(errors="replace")
        places = dict.fromkeys(re.findall(pattern, printed, re.MULTILINE))
        return [Registry(kind=kind, url=f"https://{place}") for place in places]
    return []


def is_index_page(registry: Registry, url: str) -> bool:
    start, shape = _folder(registry), _INDEX_PAGES.get(registry.kind)
    return bool(shape and url.startswith(start) and re.fullmatch(shape, url.removeprefix(start)))


def downloads_on(registry: Registry, url: str, page: bytes) -> list[str]:
    """Only what the registry itself wrote there. A package's author controls all other links."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        return [urldefrag(urljoin(url, link)).url for link in _links(registry.kind, page)]
    return []


def sample_downloads(registry: Registry, upstream: Upstream, credential: str | None) -> list[str]:
    """The addresses on the way to one of its files, as far as they answer."""
    # Imported here, because this is needed once a day.
    import httpx

    url, host = _folder(registry) + _SAMPLES[registry.kind], Host.parse(registry.url)
    login, seen = {"authorization": credential} if credential else {}, []
    with (
        suppress(httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError),
        httpx.Client(
            proxy=upstream.proxy_for(host, is_plain=url.startswith("http:")),
            verify=upstream.trust(host),
            trust_env=False,
            follow_redirects=True,
            timeout=_REQUEST_LIMIT_S,
        ) as client,
    ):
        if is_index_page(registry, url):
            page = client.get(url, headers=login)
            links = downloads_on(registry, str(page.url), page.content) if page.is_success else []
            url = (seen := [url, *links])[-1]
        with client.stream("GET", url, headers=login if Host.parse(url) == host else {}) as file:
            seen += [str(step.url) for step in (*file.history, file)]
    return seen


def _links(kind: RegistryKind, page: bytes) -> list[str]:
    if kind == "npm":
        return [version["dist"]["tarball"] for version in json.loads(page)["versions"].values()]
    if kind == "cargo":
        return [json.loads(page)["dl"].partition("{")[0].removesuffix("/") + "/itoa/1.0.0/download"]
    if page.lstrip().startswith(b"{"):
        return [file["url"] for file in json.loads(page)["files"]]
    links = re.findall(r"""<a\s[^>]*?href=["']([^"']+)""", page.decode(errors="replace"))
    return [html.unescape(link) for link in links]


def _folder(registry: Registry) -> str:
    return registry.url.removesuffix("/") + "/"
