"""Gathers what the readers of each package manager's settings find."""

import base64
import netrc
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urljoin, urlsplit

from treadle_core.config.hosts import Host
from .model import Credential, PackageSettings, Registry, RegistryKind, blanked

_HOLDS_A_SECRET = re.compile(r"://[^/\s]*@|_auth|password|token", re.IGNORECASE)
# A long run of letters in both cases and digits, or of hex digits. Names have hyphens or dots.
_PATH_TOKEN = re.compile(
    r"(?<=/)(?:(?=[\w-]*[a-z])(?=[\w-]*[A-Z])(?=[\w-]*\d)(?:\w+-)?[^\W_]{16,}|[0-9a-f]{32,}"
    r"|(?<=/auth/)[0-9a-f-]{36})(?=/|$)"
)
_INDEX_FOLDER = re.compile(r"/\+?simple/?$")

Parsed = TypeVar("Parsed")


class UnreadableSettings(Exception):
    pass


class Collector:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.home = Path(environ.get("HOME", os.devnull))
        self.config_home = Path(environ.get("XDG_CONFIG_HOME") or self.home / ".config")
        self.files: dict[str, str] = {}
        self.env: dict[str, str] = {}
        self.read: list[str] = []
        self.certificates: list[str] = []
        self.defaults: list[RegistryKind] = []
        self.proxies: dict[str, str] = {}
        self.unverified: list[Host] = []
        self.mirrors: list[Registry] = []
        self._credentials: dict[str, str] = {}
        self._secrets: list[str] = []
        self._texts: dict[str, str] = {}

    def load(self, path: Path | str, parse: Callable[[str], Parsed]) -> Parsed | None:
        """None if there is no such file."""
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return None
        try:
            self._texts[str(path)] = text = Path(path).read_text("utf-8-sig")
            return parse(text)
        except Exception as error:
            # Without the parser's words, which could quote a token.
            raise UnreadableSettings(f"{path} cannot be read ({type(error).__name__}).") from None

    def config_folders(self) -> list[Path]:
        return [Path(one) for one in self.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")]

    def path(self, text: str) -> str:
        return re.sub("^~(?=/)", lambda _: str(self.home), text)

    def add_mirror(self, kind: RegistryKind, url: str, authorization: str | None = None) -> str:
        """Returns the address without its login, as the sandbox may know it."""
        parts = urlsplit(url := self.path(url))
        if parts.scheme in ("", "file"):
            self.read += [unquote(parts.path)] if parts.path.startswith("/") else []
            return url
        clean = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        try:
            name = Host.parse(clean).name
        except ValueError:
            raise UnreadableSettings(f"The mirror {clean} is not an address.") from None
        self.mirrors.append(Registry(kind=kind, url=clean))
        if parts.username is not None:
            authorization = self.basic(unquote(parts.username), unquote(parts.password or ""))
        elif kind in ("pypi", "go") and not authorization:
            authorization = self._from_netrc(parts.hostname or name)
        if authorization:
            self.add_credential(_INDEX_FOLDER.sub("", clean), authorization)
        return clean

    def add_credential(self, prefix: str, authorization: str) -> None:
        if prefix.startswith("http"):
            self._credentials[prefix.removesuffix("/") + "/"] = authorization
        self._secrets.append(authorization.rpartition(" ")[2])

    def basic(self, user: str, password: str) -> str:
        self._secrets.append(password or user)
        return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"

    def trust(self, file: str | None) -> None:
        if file and os.path.isfile(self.path(file)):
            self.certificates.append(os.path.realpath(self.path(file)))

    def exempt(self, *hosts: str) -> None:
        for host in hosts:
            with suppress(ValueError):
                self.unverified.append(Host.parse(host))

    def settings(self) -> PackageSettings:
        in_paths = [*filter(None, map(self._with_a_path_token, self.mirrors))]

        def hidden(text: str) -> str:
            for one in in_paths:
                text = text.replace(one.path_token, blanked(one.path_token))
            return text

        logins = (Credential(prefix=k, authorization=v) for k, v in self._credentials.items())
        return PackageSettings(
            files={name: hidden(text) for name, text in self.files.items()},
            env={name: hidden(value) for name, value in self.env.items()},
            read=tuple(self.read),
            certificates=tuple(dict.fromkeys(self.certificates)),
            mirrors=tuple(dict.fromkeys(one.but(url=hidden(one.url)) for one in self.mirrors)),
            defaults=tuple(dict.fromkeys(self.defaults)),
            credentials=(*logins, *in_paths),
            proxies=self.proxies,
            unverified=tuple(self.unverified),
            secrets=(*self._secrets, *(one.path_token for one in in_paths)),
            secret_files=tuple(
                path
                for path, text in self._texts.items()
                if _HOLDS_A_SECRET.search(text) or hidden(text) != text
            ),
        )

    def _with_a_path_token(self, mirror: Registry) -> Credential | None:
        """One that has a login needs no such token, and so merely has an odd name."""
        has_a_login = f"{mirror.url}/".startswith((*self._credentials,))
        found = _PATH_TOKEN.search(mirror.url, len(urljoin(mirror.url, "/")))
        if has_a_login or not found:
            return None
        prefix = f"{mirror.url[: found.start()]}{blanked(found[0])}/"
        return Credential(prefix=prefix, path_token=found[0])

    def _from_netrc(self, name: str) -> str | None:
        with suppress(OSError, netrc.NetrcParseError):
            logins = netrc.netrc(self.environ.get("NETRC") or self.home / ".netrc")
            if found := logins.hosts.get(name):
                return self.basic(found[0], found[2] or "")
        return None
