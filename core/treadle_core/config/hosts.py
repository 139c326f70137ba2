"""A host as `hosts` lists it: a name, a wildcard or an address, with or without a port."""

import re
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

LOCALHOST = "localhost"
EVERY_PUBLIC_HOST = "*"

_NAME = re.compile(r"\*|(\*\.)?[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_USUAL_PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}


class Host(NamedTuple):
    name: str
    # None stands for every port.
    port: int | None = None

    @classmethod
    def parse(cls, typed: str) -> Self:
        """A whole address stands for the one host and port that it leads to."""
        text = typed.strip()
        with suppress(ValueError):
            return cls(_plain(str(ip_address(text))))
        with suppress(ValueError):
            url = urlsplit(text if "://" in text else f"//{text}")
            is_whole = url.port != 0 and ("://" in text or url.path in ("", "/"))
            if is_whole and url.hostname and (name := _plain(url.hostname)):
                return cls(name, url.port or _USUAL_PORTS.get(url.scheme))
        raise ValueError(
            "needs hosts such as api.example.com, *.corp.example or localhost:5432, "
            f"and “{typed}” is not one"
        )

    @property
    def is_a_wildcard(self) -> bool:
        return self.name.startswith("*")

    @property
    def is_loopback(self) -> bool:
        return self.name == LOCALHOST or bool(re.fullmatch(r"127(\.\d+){3}", self.name))

    def covers(self, other: "Host") -> bool:
        """A look-up has no port yet, and is covered if any port would be."""
        has_name = other.name == self.name or (
            self.is_a_wildcard and other.name.endswith(self.name[1:])
        )
        return has_name and (self.port in (None, other.port) or other.port is None)

    def __str__(self) -> str:
        if self.port is None:
            return self.name
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"


def _plain(name: str) -> str:
    """Empty if it is no host."""
    with suppress(ValueError):
        address = ip_address(name)
        is_local = str(address) in ("127.0.0.1", "::1") or address.is_unspecified
        return LOCALHOST if is_local else str(address)
    name = name.removesuffix(".").encode("idna").decode()
    return name if _NAME.fullmatch(name) else ""
