"""Finds the scripts that a command runs, those that they run in turn, and their settings."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from itertools import pairwise

from treadle_core.setups.makefile_targets import included_files, recipes_for

_TOKEN = re.compile(
    r"""(?P<comment>\#.*)|(?P<end>[;&|()\n`])|(?P<word>(?:"[^"]*"|'[^']*'|[^\s;&|()`"'])+)"""
)
_SHELL = r"(ba|da|z)?sh"
# After one of these, the next plain word is itself a program.
_LAUNCHER = re.compile(
    r"-.*|\d+[smh]?|[!.{]|env|exec|time|timeout|nice|source|if|then|elif|else|while|until|do|run"
    r"|uvx?|poetry|pdm|pipenv|hatch|coverage|xvfb-run|npx|pnpm|yarn|bun|bundle|c8|nyc|cross-env"
    rf"|{_SHELL}|python[\d.]*|node|deno|tsx|ts-node|ruby|perl|php|\$.*"
)
_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "rake": ("rakefile", "Rakefile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
_FOLDER_OPTIONS = ("-C", "--directory", "--prefix", "--dir", "--cwd")
SETTINGS_FILE = re.compile(r"(?i)\.(toml|ini|cfg|jsonc?|ya?ml)$|rc$|(config|lint\w*)\.[cm]?[jt]s$")
_NAMES_SETTINGS = re.compile(
    r"--?[\w-]*(config|rcfile|project|settings|ignore-(path|file)|env-?file|baseline)[\w-]*"
    r"|\w+_(CONFIG|RCFILE)(_FILE)?"
)
_PRELOAD = ("-r", "--require", "--import")
_SHELL_SCRIPT = re.compile(rf"#!.*\b{_SHELL}\b")
# `$(dirname "$0")/`, `$ROOT/` and their like.
_COMPUTED_FOLDER = re.compile(r"""(?:\$\([^()\n]*\)|\$\{[^{}\n]*\}|\$\w+)"?/""")
_SOMEWHERE = "$/"


class Scripts:
    def __init__(self, files: Collection[str], read: Callable[[str], str | None]) -> None:
        self._files = files
        self._read = read
        self._followed: set[tuple[str, str]] = set()
        self.paths: set[str] = set()
        self.package_scripts: set[str] = set()

    def follow(self, command: str, folder: str, script: str = "") -> None:
        """`script` is the file that holds the command, if any does."""
        if (command, folder) in self._followed or folder.startswith(("..", "/")):
            return
        self._followed.add((command, folder))
        homes = (posixpath.dirname(script), folder, ".")
        for words in _commands(command):
            if words[0] != "cd":
                self._follow_words(words, folder, homes)
            elif words[1:] and "$" not in words[1] and self._has_folder(_join(folder, words[1])):
                folder = _join(folder, words[1])

    def _follow_words(self, words: list[str], folder: str, homes: tuple[str, ...]) -> None:
        parts = (part for word in words for part in word.split("=", 1))
        named = [value for option, value in pairwise(parts) if _names_settings(option, value)]
        named += [word[1:] for word in words if word.startswith("@")]
        self.paths.update(path for name in named if (path := _join(folder, name)) in self._files)
        for place, (before, word) in enumerate(pairwise(["", *words])):
            program, rest = posixpath.basename(word), words[place + 1 :]
            if before == "-m":
                module = word.replace(".", "/")
                self._add_script(folder, f"{module}.py", f"{module}/__main__.py")
                return
            if re.fullmatch(r"-[a-z]*c", before) and re.search(rf"\b{_SHELL}\b", words[0]):
                self.follow(word, folder)
                return
            if program in _TASK_FILES:
                self._follow_tasks(program, rest, folder)
                return
            if program in _PACKAGE_MANAGERS:
                self._follow_package(rest, folder)
            names = [word]
            if word.startswith(_SOMEWHERE):
                names = [posixpath.relpath(_join(home, word[2:]), folder) for home in homes]
            is_script = self._add_script(folder, *names)
            may_be_a_value = before.startswith("-") and (not is_script or before in _PRELOAD)
            if not (_LAUNCHER.fullmatch(program) or "=" in word or may_be_a_value):
                return

    def _follow_tasks(self, program: str, arguments: list[str], folder: str) -> None:
        options = _options(arguments)
        folder = _folder_in(options, folder)
        names = [options["-f"]] if "-f" in options else _TASK_FILES[program]
        paths = [_join(folder, name) for name in names]
        if not any(path in self._files for path in paths):
            return
        # Also the names that no file has yet, since a new one could be preferred.
        self.paths.update(paths)
        if program in ("make", "just"):
            text = "\n".join(self._with_includes(paths, folder))
            for recipe in recipes_for(text, arguments):
                self.follow(recipe, folder)

    def _with_includes(self, paths: list[str], folder: str) -> Iterator[str]:
        for path in paths:
            text = self._read(path) or ""
            yield text
            wanted = [_join(folder, name) for name in included_files(text)]
            paths += [p for p in self._files if p not in paths and _matches_any(p, wanted)]
        self.paths.update(paths)

    def _follow_package(self, arguments: list[str], folder: str) -> None:
        folder = _folder_in(_options(arguments), folder)
        wanted = ["test" if word == "t" else word for word in arguments]
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            scripts = json.loads(self._read(_join(folder, "package.json")) or "")["scripts"]
            for name in (name for name in scripts if _matches_any(name, wanted)):
                self.package_scripts.add(name)
                for step in (f"pre{name}", name, f"post{name}"):
                    self.follow(scripts.get(step, ""), folder)

    def _add_script(self, folder: str, *names: str) -> bool:
        paths = [path for name in names if (path := _join(folder, name)) in self._files]
        self.paths.update(paths)
        for path in paths:
            text = self._read(path) or ""
            if path.endswith((".sh", ".bash")) or _SHELL_SCRIPT.match(text):
                self.follow(text, folder, path)
        return bool(paths)

    def _has_folder(self, folder: str) -> bool:
        return folder == "." or any(path.startswith(f"{folder}/") for path in self._files)


def _names_settings(option: str, value: str) -> bool:
    """To a compiler, `-c` names source."""
    is_short = option in ("-c", "-p")
    return bool(SETTINGS_FILE.search(value) if is_short else _NAMES_SETTINGS.fullmatch(option))


def _commands(text: str) -> Iterator[list[str]]:
    """The words of each simple command. Unlike shlex, it refuses nothing: this is only a search."""
    text = _COMPUTED_FOLDER.sub(_somewhere, text.replace("\\\n", " "))
    words: list[str] = []
    for token in _TOKEN.finditer(f"{text}\n"):
        if token["word"]:
            words.append(re.sub("[\"']", "", token["word"]))
        elif token["end"] and words:
            yield words
            words = []


def _somewhere(folder: re.Match[str]) -> str:
    return '"' * folder[0].endswith('"/') + _SOMEWHERE


def _options(arguments: list[str]) -> dict[str, str]:
    return dict(pairwise(part for word in arguments for part in word.split("=", 1)))


def _folder_in(options: dict[str, str], folder: str) -> str:
    return _join(folder, next((options[name] for name in _FOLDER_OPTIONS if name in options), "."))


def _matches_any(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _join(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))
