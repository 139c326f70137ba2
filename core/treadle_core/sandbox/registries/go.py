"""Reads Go's settings for modules."""

import re

from .collector import Collector

_KEPT = ("GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOINSECURE", "GOTOOLCHAIN")
_ADDRESS = re.compile(r"(?:https?|file)://[^\s,|]+")


def read_go(found: Collector) -> None:
    file = found.environ.get("GOENV") or found.config_home / "go/env"
    saved = dict(found.load(file, re.compile(r"(?m)^(\w+)=(.*?)\r?$").findall) or ())
    for name in _KEPT:
        if value := found.environ.get(name) or saved.get(name):
            found.env[name] = _ADDRESS.sub(lambda url: found.add_mirror("go", url[0]), value)
    if "GOPROXY" not in found.env:
        found.defaults.append("go")
