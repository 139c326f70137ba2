"""Gathers what the readers of each package manager's settings find."""

import base64
import netrc
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from treadle_core.config.hosts import Host
from .model import Credential, PackageSettings, Registry, RegistryKind

_HOLDS_A_SECRET = re.compile(r"://[^/\s]*@|_auth|password|token", re.IGNORECASE)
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
        self._secret_files: list[str] = []

    def load(self, path: Path | str, parse: Callable[[str], Parsed]) -> Parsed | None:
        """None if there is no such file."""
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return None
        try:
            text = Path(path).read_text("utf-8-sig")
            if _HOLDS_A_SECRET.search(text):
                self._secret_files.append(str(path))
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
        return PackageSettings(
            files=self.files,
            env=self.env,
            read=tuple(self.read),
            certificates=tuple(dict.fromkeys(self.certificates)),
            mirrors=tuple(dict.fromkeys(self.mirrors)),
            defaults=tuple(dict.fromkeys(self.defaults)),
            credentials=tuple(
                Credential(prefix=prefix, authorization=authorization)
                for prefix, authorization in self._credentials.items()
            ),
            proxies=self.proxies,
            unverified=tuple(self.unverified),
            secrets=tuple(self._secrets),
            secret_files=tuple(self._secret_files),
        )

    def _from_netrc(self, name: str) -> str | None:
        with suppress(OSError, netrc.NetrcParseError):
            logins = netrc.netrc(self.environ.get("NETRC") or self.home / ".netrc")
            if found := logins.hosts.get(name):
                return self.basic(found[0], found[2] or "")
        return None
