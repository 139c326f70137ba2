"""Reads Cargo's settings: replaced sources, and further registries."""

import json
import tomllib
from pathlib import Path
from typing import Any

from .collector import Collector

# Cargo asks a private registry nothing until it has some token. The proxy puts in the real one.
_PLACEHOLDER = {"token": "kept-outside", "credential-provider": "cargo:token"}


def read_cargo(found: Collector) -> None:
    home = Path(found.environ.get("CARGO_HOME") or found.home / ".cargo")
    given, saved = _load(found, home / "config"), _load(found, home / "credentials")
    tables: dict[str, dict[str, str]] = {}
    for name, source in given.get("source", {}).items():
        tables[f"source.{json.dumps(name)}"] = {
            key: _place(found, home, key, value) for key, value in source.items()
        }
    for name, registry in given.get("registries", {}).items():
        variable = f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_TOKEN"
        with_token = registry | saved.get("registries", {}).get(name, {})
        token = found.environ.get(variable) or with_token.get("token")
        if "index" in registry:
            index = {"index": _index(found, registry["index"], token)}
            tables[f"registries.{json.dumps(name)}"] = index | (_PLACEHOLDER if token else {})
    if "replace-with" not in tables.get('source."crates-io"', ()):
        found.defaults.append("cargo")
    found.trust(found.environ.get("CARGO_HTTP_CAINFO") or given.get("http", {}).get("cainfo"))
    if tables:
        found.files[".cargo/config.toml"] = "".join(
            f"[{name}]\n" + "".join(f"{key} = {json.dumps(text)}\n" for key, text in table.items())
            for name, table in tables.items()
        )


def _load(found: Collector, stem: Path) -> dict[str, Any]:
    files = (stem, stem.with_suffix(".toml"))
    return next(filter(None, (found.load(file, tomllib.loads) for file in files)), {})


def _place(found: Collector, home: Path, key: str, value: str) -> str:
    if key in ("directory", "local-registry"):
        return found.add_mirror("cargo", str(home.parent / value))
    return _index(found, value, None) if key == "registry" else value


def _index(found: Collector, index: str, token: str | None) -> str:
    url = index.removeprefix("sparse+")
    return index.removesuffix(url) + found.add_mirror("cargo", url, token)
