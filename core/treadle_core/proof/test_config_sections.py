"""Files of which only some sections steer a test runner or a checker."""

import json
import re
from collections.abc import Callable, Collection, Iterator, MutableMapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

Document = MutableMapping[str, Any]
Key = tuple[str, ...]

_MOST_CHARACTERS = 1_000_000
_BOM = "\ufeff"
_PYPROJECT_TOOLS = (
    *("pytest", "coverage", "tox", "nox", "poe", "taskipy", "ruff", "mypy", "pyright"),
    *("basedpyright", "ty", "pyrefly", "pylint", "flake8", "black", "isort", "bandit"),
)
_PACKAGE_TOOLS = (
    *("jest", "mocha", "ava", "tap", "vitest", "nyc", "c8"),
    *("eslintConfig", "eslintIgnore", "prettier", "xo", "standard"),
)
_SETUP_CFG_TOOLS = re.compile("tool:pytest|coverage:|tox:|testenv|flake8|mypy|pycodestyle|pylint")
_CARGO_KEYS = (
    *(("lints",), ("workspace", "lints"), ("profile", "test")),
    *(("profile", "dev", key) for key in ("debug-assertions", "overflow-checks")),
)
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
    # Imported here and below, so that only a job which meets such a file spends the memory.
    from tomlkit.exceptions import TOMLKitError

    form = _FORMATS[PurePosixPath(path).name]
    if len(new) > _MOST_CHARACTERS:
        return old
    with suppress(ValueError, TypeError, AttributeError, RecursionError, TOMLKitError):
        before, after = form.load(old.removeprefix(_BOM)), form.load(new.removeprefix(_BOM))
        keys = {*form.keys(before, scripts), *form.keys(after, scripts)}
        if not (changed := _differing(keys, before, after)):
            return None
        for key in changed:
            _put(after, key, _get(before, key))
        if path.endswith(".json") and after == before:
            return old
        restored = form.dump(after, new)
        if not _differing(keys, before, form.load(restored)):
            return _BOM * new.startswith(_BOM) + restored
    # A file that does not parse cannot be shown to have kept its test sections.
    return old


def _differing(keys: set[Key], before: Document, after: Document) -> list[Key]:
    return sorted(key for key in keys if _get(before, key) != _get(after, key))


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
    return ((name,) for name in document if _SETUP_CFG_TOOLS.match(name))


def _dump_json(document: Document, like: str) -> str:
    indent = re.search(r"^[ \t]+", like, re.MULTILINE)
    text = json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
    return text.replace("\n", "\r\n") if "\r\n" in like else text


class _Section(str):
    """A section as it is written. Comments and spacing make no difference to it."""

    def __ne__(self, other: object) -> bool:
        return not isinstance(other, _Section) or self._settings != other._settings

    @property
    def _settings(self) -> list[str]:
        lines = (line.rstrip() for line in self.splitlines())
        return [line for line in lines if line and line.lstrip()[0] not in "#;"]


def _load_ini(text: str) -> Document:
    """Kept as text, since configparser would drop the comments of the whole file."""
    sections: Document = {}
    for section in re.split(r"(?<![^\r\n\f\v\x1c-\x1e\x85\u2028\u2029])(?=\[)", text):
        name = section[1:].partition("]")[0] if section.startswith("[") else ""
        sections[name] = _Section(sections.get(name, "") + section)
    return sections


def _dump_ini(document: Document, _like: str) -> str:
    return "".join(text if text[-1:] in "\n" else f"{text}\n" for text in document.values())


def _load_toml(text: str) -> Document:
    import tomlkit

    return tomlkit.parse(text)


def _dump_toml(document: Any, _like: str) -> str:
    return str(document.as_string())


_FORMATS = {
    "pyproject.toml": _Format(_load_toml, _dump_toml, _pyproject_keys),
    "Cargo.toml": _Format(_load_toml, _dump_toml, lambda *_: iter(_CARGO_KEYS)),
    "package.json": _Format(lambda text: json.loads(text or "{}"), _dump_json, _package_keys),
    "setup.cfg": _Format(_load_ini, _dump_ini, _setup_cfg_keys),
}
