"""A project's manifests, and the words of the commands that will be run on it."""

import configparser
import json
import os
import re
import tomllib
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from treadle_core.files import read_untrusted, real_path, stamp
from .makefile_targets import included_files, recipes_for

_MAX_BYTES = 1_000_000
_WORD = re.compile(r"[\w@+./=:-]+")
_RECIPE_FILES = {"make": ("GNUmakefile", "Makefile", "makefile"), "just": ("justfile", "Justfile")}
_SHELLS = {"sh", "bash"}
_NODE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_MOST_INDIRECTIONS = 4
_CHANGE_OF_FOLDER = re.compile(
    r"""(?:\bcd|\bpushd|--prefix|--cwd|--dir|\s-C)[ =]+"""
    r"""(?:["']([\w./@ -]+)["']|["']?((?:[\w./@-]|\\ )*))"""
)

Table = dict[str, Any]


class Install(NamedTuple):
    """One ecosystem's set-up, as shell commands."""

    # As the lock file and the manifest say.
    strict: list[str]
    # For a project that cannot be installed so, which a developer would then work around.
    lenient: list[str]
    is_locked: bool = False


@dataclass(frozen=True)
class ProjectFiles:
    """An agent may have written any of them, so nothing here trusts their shape."""

    root: Path
    folder: Path
    commands: tuple[str, ...] = ()
    # Paths from the root that set-up or a check made, and that so are not the project's.
    made: Container[str] = ()

    def at(self, folder: Path) -> "ProjectFiles":
        return ProjectFiles(self.root, folder, self.commands, self.made)

    @property
    def upwards(self) -> list["ProjectFiles"]:
        """This folder, and then each that holds it."""
        folders = (self.folder, *self.folder.parents)
        return [self.at(folder) for folder in folders if folder.is_relative_to(self.root)]

    def has(self, name: str) -> bool:
        path = self.folder / name
        return bool(stamp(path)) and os.path.relpath(path, self.root) not in self.made

    def glob(self, pattern: str) -> list[str]:
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.glob(pattern))

    def text(self, name: str) -> str:
        path = real_path(self.folder / name)
        content = path and path.is_relative_to(self.root) and read_untrusted(path, _MAX_BYTES)
        return (content or b"").decode("utf-8-sig", errors="replace").replace("\0", "")

    def toml(self, name: str) -> Table:
        with suppress(ValueError, RecursionError):
            return tomllib.loads(self.text(name))
        return {}

    def json(self, name: str) -> Table:
        with suppress(ValueError, RecursionError):
            return table(json.loads(self.text(name)))
        return {}

    def ini(self, name: str) -> Table:
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(self.text(name))
        return {section: dict(parser[section]) for section in parser.sections()}

    @cached_property
    def followed(self) -> "ProjectFiles":
        """With the text of the scripts and recipes that its commands run among those commands."""
        found = dict.fromkeys(self.commands)
        for _ in range(_MOST_INDIRECTIONS):
            found |= dict.fromkeys(self._run_by(words_of("\n".join(found))))
        return replace(self, commands=tuple(found))

    @cached_property
    def words(self) -> set[str]:
        words = words_of("\n".join(self.followed.commands))
        return words | {word.rpartition("/")[2] for word in words}

    def recipes(self, runner: str) -> str:
        """The text of its file for `make` or `just`, with what that includes."""
        text = "\n".join(map(self.text, _RECIPE_FILES[runner]))
        included = (name for pattern in included_files(text) for name in self.matching(pattern))
        return "\n".join([text, *map(self.text, included)])

    def matching(self, pattern: str) -> list[str]:
        """For a pattern that the project itself gives."""
        is_plain = re.fullmatch(r"[\w*][\w.*/-]*", pattern) and not re.search(r"\*\*|\.\.", pattern)
        return self.glob(pattern) if is_plain else []

    def _run_by(self, words: set[str]) -> list[str]:
        texts = [self.text(word) for word in sorted(words) if "/" in word or word.endswith(".sh")]
        scripts = [re.sub("(?m)#.*", "", text) for text in texts if re.match(r"#!.*sh\b", text)]
        if words & _SHELLS:
            scripts += [self.text(word) for word in sorted(words) if word.endswith(".sh")]
        for runner in words & _RECIPE_FILES.keys():
            scripts += recipes_for(self.recipes(runner), sorted(words))
        if words & _NODE_MANAGERS:
            scripts += self._package_scripts(words)
        return scripts

    def _package_scripts(self, words: set[str]) -> list[str]:
        """Of those that are named, the ones that enter a folder or lead to another script."""
        listed = table(self.json("package.json"), "scripts")
        scripts = {name: str(script) for name, script in listed.items()}
        return [
            scripts[name]
            for name in _scripts_named(scripts, words)
            if folders_entered(scripts[name]) or _scripts_named(scripts, words_of(scripts[name]))
        ]


def _scripts_named(scripts: Iterable[str], words: set[str]) -> list[str]:
    """Also as `npm:test` and `test:*`, and with those that run before and after."""
    names = {word.removeprefix("npm:") for word in words}
    groups = tuple(name for name in names if name.endswith(":"))
    names |= {when + name for name in names for when in ("pre", "post")}
    return [name for name in scripts if name in names or name.startswith(groups)]


def folders_entered(text: str) -> list[str]:
    """With an empty name for one that is worked out as the command runs."""
    return ["".join(found).replace("\\ ", " ") for found in _CHANGE_OF_FOLDER.findall(text)]


def words_of(text: str) -> set[str]:
    return {*_WORD.findall(text)}


def table(value: object, *keys: str) -> Table:
    """The table under these keys. Empty if there is anything else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def texts(value: object) -> list[str]:
    """From a list, or from the lines of a text."""
    items = value.splitlines() if isinstance(value, str) else value
    found = items if isinstance(items, list) else []
    return [item.strip() for item in found if isinstance(item, str) and item.strip()]
