"""Files of which only some sections steer a test runner."""

import configparser
import io
import json
import re
from collections.abc import Callable, Collection, Iterator, MutableMapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import tomlkit

Document = MutableMapping[str, Any]
Key = tuple[str, ...]

_PYPROJECT_TOOLS = ("pytest", "coverage", "tox", "nox", "poe", "taskipy")
_PACKAGE_TOOLS = ("jest", "mocha", "ava", "tap", "vitest", "nyc", "c8")
_ALWAYS_RUN = re.compile(r"(pre|post)?(test(:.*)?|install|prepare)")


class _Format(NamedTuple):
    load: Callable[[str], Document]
    dump: Callable[[Any, str], str]
    keys: Callable[[Document, Collection[str]], Iterator[Key]]


def has_sections(path: str) -> bool:
    return PurePosixPath(path).name in _FORMATS


def restore_sections(path: str, old: str, new: str, scripts: Collection[str]) -> str | None:
    """`new` with the test sections of `old`. None if it has them already.

    `scripts` are the package scripts that the check runs.
    """
    form = _FORMATS[PurePosixPath(path).name]
    with suppress(ValueError, TypeError, AttributeError, RecursionError, configparser.Error):
        before, after = form.load(old), form.load(new)
        keys = {*form.keys(before, scripts), *form.keys(after, scripts)}
        changed = sorted(key for key in keys if _get(before, key) != _get(after, key))
        for key in changed:
            _put(after, key, _get(before, key))
        return form.dump(after, new) if changed else None
    # A file that does not parse cannot be shown to have kept its test sections.
    return old


def _get(document: Any, key: Key) -> Any:
    for part in key:
        document = document[part] if document is not None and part in document else None
    return document


def _put(document: Document, key: Key, value: Any) -> None:
    for part in key[:-1]:
        if part not in document:
            document[part] = {}
        document = document[part]
    if value is None:
        del document[key[-1]]
    else:
        document[key[-1]] = value


def _pyproject_keys(_document: Document, _scripts: Collection[str]) -> Iterator[Key]:
    yield from (("tool", tool) for tool in _PYPROJECT_TOOLS)
    yield from [("tool", "hatch", "envs"), ("tool", "pdm", "scripts")]
    yield from [("project", "entry-points", "pytest11"), ("project", "scripts", "pytest")]


def _package_keys(document: Document, scripts: Collection[str]) -> Iterator[Key]:
    yield from ((tool,) for tool in _PACKAGE_TOOLS)
    for name in document.get("scripts", {}):
        if _ALWAYS_RUN.fullmatch(name) or {name, re.sub("^(pre|post)", "", name)} & {*scripts}:
            yield ("scripts", name)


def _setup_cfg_keys(document: Document, _scripts: Collection[str]) -> Iterator[Key]:
    return ((name,) for name in document if re.match("tool:pytest|coverage:|tox:|testenv", name))


def _dump_json(document: Document, like: str) -> str:
    indent = re.search(r"^[ \t]+", like, re.MULTILINE)
    return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _load_ini(text: str) -> Document:
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


def _dump_ini(document: Document, _like: str) -> str:
    parser, text = configparser.ConfigParser(interpolation=None), io.StringIO()
    parser.read_dict(document)
    parser.write(text)
    return text.getvalue()


_FORMATS = {
    "pyproject.toml": _Format(tomlkit.parse, lambda doc, _: tomlkit.dumps(doc), _pyproject_keys),
    "package.json": _Format(lambda text: json.loads(text or "{}"), _dump_json, _package_keys),
    "setup.cfg": _Format(_load_ini, _dump_ini, _setup_cfg_keys),
}
