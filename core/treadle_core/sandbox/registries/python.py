"""Reads the settings of pip and uv."""

import configparser
import os
import re
import shutil
import tomllib
from pathlib import Path
from typing import Any

from .collector import Collector

_PIP_SOURCES = ("index-url", "extra-index-url", "find-links")
_PIP_OTHERS = ("no-index", "trusted-host", "timeout", "default-timeout", "retries", "pre")
_UV_OTHERS = ("no-index", "index-strategy", "allow-insecure-host", "exclude-newer")
_UV_SOURCE_VARIABLES = (
    *("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
)
_UV_OTHER_VARIABLES = (
    *("UV_INDEX_STRATEGY", "UV_INSECURE_HOST", "UV_EXCLUDE_NEWER", "UV_HTTP_TIMEOUT"),
)
_NAMED_INDEX = re.compile(r"(?:([\w.-]+)=)?(.*)")


def read_python(found: Collector) -> None:
    pip, uv = _pip(found), _uv(found)
    # Set-up installs with uv, which is to find what pip would, unless it has sources of its own.
    has_uv_sources = _has_sources(uv) or found.environ.keys() & _UV_SOURCE_VARIABLES
    if not has_uv_sources and (translated := _for_uv(pip)):
        uv["pip"] = translated | uv.get("pip", {})
    if insecure := pip.get("trusted-host"):
        uv["allow-insecure-host"] = [*uv.get("allow-insecure-host", ()), *insecure]
    found.exempt(*uv.get("allow-insecure-host", ()), *found.env.get("UV_INSECURE_HOST", "").split())
    # `uv add` and `uv sync` take no notice of pip's settings.
    is_uv_default = not has_uv_sources and shutil.which("uv", path=found.environ.get("PATH", ""))
    if is_uv_default or not (pip.get("index-url") or _is_on(pip.get("no-index"))):
        found.defaults.append("pypi")
    if pip:
        lines = (f"{key} = {' '.join(words)}\n" for key, words in pip.items())
        found.files[".config/pip/pip.conf"] = "[global]\n" + "".join(lines)
    if uv:
        found.files[".config/uv/uv.toml"] = _as_toml(uv)


def _pip(found: Collector) -> dict[str, list[str]]:
    files: list[Path | str] = [
        *(folder / "pip/pip.conf" for folder in found.config_folders()),
        *("/etc/pip.conf", found.home / ".pip/pip.conf", found.config_home / "pip/pip.conf"),
        found.environ.get("PIP_CONFIG_FILE", ""),
    ]
    if found.environ.get("PIP_CONFIG_FILE") == os.devnull:
        files = []
    parsed = [sections for file in files if (sections := found.load(file, _sections))]
    pairs = [pair for name in ("global", "install") for one in parsed for pair in one.get(name, ())]
    pairs += [(name[4:], value) for name, value in found.environ.items() if name[:4] == "PIP_"]
    given = {key.lower().replace("_", "-").removeprefix("--"): value for key, value in pairs}
    found.trust(given.get("cert"))
    if proxy := given.get("proxy"):
        found.proxies.setdefault("all", proxy)
    sources = {
        key: [found.add_mirror("pypi", url) for url in given[key].split()]
        for key in _PIP_SOURCES
        if given.get(key)
    }
    return sources | {key: given[key].split() for key in _PIP_OTHERS if given.get(key)}


def _sections(text: str) -> dict[str, list[tuple[str, str]]]:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    return {name: parser.items(name) for name in parser.sections()}


def _for_uv(pip: dict[str, list[str]]) -> dict[str, Any]:
    """uv stops at a folder that is not there, which pip passes over."""
    usable = {key: [*filter(_exists, pip.get(key, ()))] for key in _PIP_SOURCES}
    table: dict[str, Any] = {key: urls for key, urls in usable.items() if urls}
    if "index-url" in table:
        table["index-url"] = table["index-url"][0]
    if "extra-index-url" in table:
        table["index-strategy"] = "unsafe-best-match"
    return table | ({"no-index": True} if _is_on(pip.get("no-index")) else {})


def _uv(found: Collector) -> dict[str, Any]:
    system = [
        *(folder / "uv/uv.toml" for folder in found.config_folders()),
        Path("/etc/uv/uv.toml"),
    ]
    chosen = found.environ.get("UV_CONFIG_FILE")
    given: dict[str, Any] = {}
    for file in [Path(chosen)] if chosen else [*system, found.config_home / "uv/uv.toml"]:
        table = found.load(file, tomllib.loads) or {}
        given |= table | {"index": [*table.get("index", ()), *given.get("index", ())]}
    for name in found.environ.keys() & _UV_SOURCE_VARIABLES:
        separator = "," if name == "UV_FIND_LINKS" else None
        entries = (_uv_entry(found, entry) for entry in found.environ[name].split(separator))
        found.env[name] = (separator or " ").join(entries)
    found.env |= {name: found.environ[name] for name in found.environ.keys() & _UV_OTHER_VARIABLES}
    pip = _uv_table(found, given.get("pip", {}))
    return _uv_table(found, given) | ({"pip": pip} if pip else {})


def _uv_table(found: Collector, given: dict[str, Any]) -> dict[str, Any]:
    table = {key: given[key] for key in _UV_OTHERS if key in given}
    for key in given.keys() & _PIP_SOURCES:
        urls = [found.add_mirror("pypi", url) for url in _listed(given[key])]
        table[key] = urls[0] if key == "index-url" else urls
    if indexes := given.get("index"):
        table["index"] = [
            {key: index[key] for key in ("name", "default", "explicit", "format") if key in index}
            | {"url": _uv_index(found, index.get("name"), index.get("url", ""))}
            for index in indexes
        ]
    return table


def _uv_entry(found: Collector, entry: str) -> str:
    named = _NAMED_INDEX.fullmatch(entry)
    assert named
    return (f"{named[1]}=" if named[1] else "") + _uv_index(found, named[1], named[2])


def _uv_index(found: Collector, name: str | None, url: str) -> str:
    start = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', (name or '').upper())}_"
    user, password = (found.environ.get(start + part, "") for part in ("USERNAME", "PASSWORD"))
    return found.add_mirror("pypi", url, found.basic(user, password) if user or password else None)


def _has_sources(uv: dict[str, Any]) -> bool:
    return bool({*uv, *uv.get("pip", ())} & {"index", *_PIP_SOURCES})


def _as_toml(table: dict[str, Any]) -> str:
    # Imported here, because it is slow and most machines have no such settings.
    import tomlkit

    return tomlkit.dumps(table)


def _listed(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _exists(source: str) -> bool:
    path = source.removeprefix("file://")
    return not path.startswith("/") or os.path.exists(path)


def _is_on(words: list[str] | None) -> bool:
    return bool(words and configparser.RawConfigParser.BOOLEAN_STATES.get(words[0].lower()))
