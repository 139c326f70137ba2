"""Edits `config.toml` in memory, and saves it with its comments and layout kept."""

import re
import shlex
import tomllib
from collections.abc import Mapping, MutableMapping
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import ValidationError
from tomlkit.exceptions import ParseError

from treadle_core.config.schema import Config
from treadle_core.config.settings import Settings
from treadle_core.config.values import is_git_url
from treadle_core.errors import Refused
from treadle_core.files import private_file
from treadle_core.setups.files import ProjectFiles
from treadle_core.setups.plan import suggest_check
from treadle_core.text import straighten
from treadle_core.workspace.git import Git, remote_access
from treadle_core.workspace.source_repo import Source

_HEADING = "# Treadle's configuration. `treadle doctor` checks it. An edit needs no restart.\n"


class ConfigDraft:
    def __init__(self, settings: Settings) -> None:
        self.path = settings.home.config
        self._git = Git(remote_access(settings.env))
        exists = self.path.exists()
        self._document = _parse(self.path.read_bytes().decode("utf-8-sig") if exists else _HEADING)
        self._before = self._document.as_string() if exists else None

    @property
    def config(self) -> Config:
        return Config.model_validate(self._document.unwrap())

    def add_operators(self, typed: str) -> None:
        words = re.findall(r"[^\s,;\"'<@>]+", straighten(typed))
        try:
            ids = Config.model_validate({"operators": words}).operators
        except ValidationError:
            ids = ()
        if not ids or any(word.isalpha() and not word.isupper() for word in words):
            raise Refused(
                "That is not a member id, which looks like U0123ABCD. A name will not do."
            )
        for operator in ids:
            if operator not in self.config.operators:
                key = _spelled("operators", self._document)
                self._document.setdefault(key, [])
                self._document[key].append(operator)

    def add_project(self, typed: str) -> str:
        """Returns its name, which is that of an existing project if one has this repository."""
        repo = self._repository(straighten(typed).strip("\"'"))
        for name, project in self.config.projects.items():
            if repo in (project.repo, str(Path(project.repo).resolve())):
                return name
        name = self._unused_name(repo)
        before = self._document.as_string()
        self._projects()[name] = {"repo": repo}
        if not self._reads_back():
            # Among dotted keys, a table's heading would take in the keys that follow it.
            self._document = tomlkit.parse(before)
            self._projects()[name] = tomlkit.inline_table().add("repo", repo)
        return name

    def suggested_check(self, project: str) -> str | None:
        table = self.config.projects[project]
        root = Path(table.repo).resolve()
        files = ProjectFiles(root, root / table.workdir)
        return None if is_git_url(table.repo) else suggest_check(files)

    def use_files_sandbox(self, typed: str) -> None:
        if typed.lower() not in ("y", "yes", "n", "no"):
            raise Refused("Answer yes or no.")
        if typed.lower().startswith("y"):
            self._document[_spelled("sandbox", self._document)] = "files"

    def set_check(self, project: str, typed: str) -> None:
        command = straighten(typed)
        try:
            shlex.split(command)
        except ValueError as complaint:
            raise Refused(f"A shell cannot read that: {str(complaint).lower()}.") from None
        table = self._projects()[project]
        if command.lower() == "none":
            table.pop(_spelled("check", table), None)
        else:
            table[_spelled("check", table)] = command

    def save(self) -> bool:
        """Whether there was anything to write."""
        text = self._document.as_string()
        if text == self._before:
            self.path.chmod(0o600)
            return False
        if not self._reads_back():
            raise Refused(f"{self.path} is laid out in a way that `init` would damage. Edit it.")
        with private_file(self.path) as file:
            file.write(text.encode())
        return True

    def _reads_back(self) -> bool:
        try:
            return tomllib.loads(self._document.as_string()) == self._document.unwrap()
        except tomllib.TOMLDecodeError:
            return False

    def _projects(self) -> MutableMapping[str, Any]:
        key = _spelled("projects", self._document)
        self._document.setdefault(key, tomlkit.table(is_super_table=True))
        projects: MutableMapping[str, Any] = self._document[key]
        return projects

    def _repository(self, typed: str) -> str:
        if is_git_url(typed):
            return typed
        try:
            folder = Path(typed).expanduser().resolve()
            is_folder = folder.is_dir()
        except (OSError, RuntimeError, ValueError):
            raise Refused("That is neither a path nor a git URL.") from None
        if not is_folder:
            raise Refused(f"There is no folder {folder}.")
        source = Source.around(folder, self._git) or Source(folder, self._git)
        source.resolve(None)
        return str(source.path)

    def _unused_name(self, repo: str) -> str:
        last = re.split("[/:]", repo.rstrip("/"))[-1].removesuffix(".git")
        stem = re.sub(r"[^\w-]+", "-", last).strip("-") or "project"
        taken = {"none", *map(str.lower, self.config.projects)}
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        return next(name for name in names if name.lower() not in taken)


def _parse(text: str) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(text)
    except ParseError:
        return tomlkit.parse(straighten(text))


def _spelled(key: str, table: Mapping[str, object]) -> str:
    """As the file has it, since keys are read in any letter case."""
    return next((typed for typed in table if typed.lower() == key), key)
