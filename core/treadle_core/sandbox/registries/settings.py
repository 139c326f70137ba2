"""Reads the settings of every package manager, as they stand now."""

from collections.abc import Callable, Mapping

from .cargo import read_cargo
from .certificates import FILE_VARIABLES
from .collector import Collector, UnreadableSettings
from .go import read_go
from .maven import read_maven
from .model import PackageSettings, RegistryKind
from .node import read_node
from .python import read_python

_READERS: dict[RegistryKind, Callable[[Collector], None]] = {
    "pypi": read_python,
    "npm": read_node,
    "cargo": read_cargo,
    "go": read_go,
    "maven": read_maven,
}


def package_settings(environ: Mapping[str, str]) -> PackageSettings:
    found, problems = Collector(environ), {}
    for name in FILE_VARIABLES:
        found.trust(environ.get(name))
    for kind, read in _READERS.items():
        try:
            read(found)
        except UnreadableSettings as unreadable:
            problems[kind] = f"{unreadable} Mend it, so that packages come from where it says."
    return found.settings().but(proxies=_proxies(environ) or found.proxies, problems=problems)


def _proxies(environ: Mapping[str, str]) -> dict[str, str]:
    """By scheme. As with curl, a name in lower case wins."""
    named = {
        scheme: environ.get(f"{scheme}_proxy") or environ.get(f"{scheme.upper()}_PROXY", "")
        for scheme in ("http", "https", "all", "no")
    }
    found = {scheme: value for scheme, value in named.items() if value}
    return found if found.keys() - {"no"} else {}
