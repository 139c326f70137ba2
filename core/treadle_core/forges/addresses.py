"""Reads the addresses of remotes, in any of git's spellings."""

import re
from typing import NamedTuple

from treadle_core.config.values import GITHUB_REPOSITORY

_URL = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+]*)://(?:(?P<user>[^/?#]*)@)?"
    r"(?P<host>\[[^]/]*]|[^/:?#]*)(?::(?P<port>\d+))?(?P<path>.*)"
)
_SCP = re.compile(r"(?:[^/@:]+@)?(?P<host>[^/:]+):(?P<path>.*)")
# By its number or its link. The groups are its repository, if that is given, and its number.
PULL_REQUEST = re.compile(
    r"(?:#|https?://[^/]+/([^/]+/[^/]+)/pull/)?(\d{1,7})(?:(?:/(?:files|commits|checks|$)|[#?]).*)?"
)
_USUAL_PORTS = {"http": "80", "https": "443"}


class Address(NamedTuple):
    scheme: str
    host: str
    path: str
    port: str = ""
    user: str = ""

    @classmethod
    def of(cls, text: str) -> "Address":
        if url := _URL.fullmatch(text):
            port = "" if url["port"] == _USUAL_PORTS.get(url["scheme"]) else url["port"]
            return cls(
                url["scheme"], url["host"].lower(), url["path"], port or "", url["user"] or ""
            )
        if scp := _SCP.fullmatch(text):
            return cls("ssh", scp["host"].lower(), scp["path"])
        return cls("file", "", text)

    @property
    def is_web(self) -> bool:
        return self.scheme in _USUAL_PORTS

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.host}" + (self.port and f":{self.port}")

    @property
    def repository(self) -> str | None:
        """As owner/name."""
        name = self.path.strip("/").removesuffix(".git")
        return name if GITHUB_REPOSITORY.fullmatch(name) else None
