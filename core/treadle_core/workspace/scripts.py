"""Finds the scripts in a repository that a command runs, and those that they run in turn."""

import json
import posixpath
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from itertools import pairwise

_SEPARATOR = re.compile(r"[;&|()\n`]+")
_WORD = re.compile(r"""[^\s"']+""")
# After one of these, the next plain word is itself a program.
_LAUNCHER = re.compile(
    r"\w+=.*|-.*|\d+[smh]?|[!.{]|env|exec|time|timeout|nice|source|if|then|else|do|run|uvx?|poetry"
    r"|pdm|pipenv|npx|bundle|(ba|da|z)?sh|python[\d.]*|node|deno|tsx|ts-node|ruby|perl|php"
)
_TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile"),
    "rake": ("Rakefile",),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
_SHELL_SCRIPT = re.compile(r"#!.*\b(ba|da|z)?sh\b")


class Scripts:
    def __init__(self, files: Collection[str], read: Callable[[str], str | None]) -> None:
        self._files = files
        self._read = read
        self.paths: set[str] = set()
        self.package_scripts: set[str] = set()

    def follow(self, command: str, folder: str) -> None:
        for part in _SEPARATOR.split(command):
            words = [word.lstrip("@") for word in _WORD.findall(part)]
            if words[:1] == ["cd"] and words[1:]:
                folder = posixpath.join(folder, words[1])
            else:
                self._follow_words(words, folder)

    def _follow_words(self, words: list[str], folder: str) -> None:
        for place, word in enumerate(words):
            program, rest = posixpath.basename(word), words[place + 1 :]
            if place and words[place - 1] == "-m":
                module = word.replace(".", "/")
                self._add(folder, f"{module}.py", f"{module}/__main__.py")
            elif program in _TASK_FILES:
                self._follow_tasks(program, rest, folder)
            elif program in _PACKAGE_MANAGERS:
                self._follow_package(rest, folder)
            self._add(folder, word)
            if not _LAUNCHER.fullmatch(program) and "=" not in word:
                return

    def _follow_tasks(self, program: str, arguments: list[str], folder: str) -> None:
        options = dict(pairwise(arguments))
        folder = posixpath.join(folder, options.get("-C", "."))
        self._add(folder, *([options["-f"]] if "-f" in options else _TASK_FILES[program]))

    def _follow_package(self, arguments: list[str], folder: str) -> None:
        manifest = self._read(posixpath.normpath(posixpath.join(folder, "package.json")))
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            scripts = json.loads(manifest or "")["scripts"]
            for name in set(arguments) & scripts.keys() - self.package_scripts:
                self.package_scripts.add(name)
                for step in (f"pre{name}", name, f"post{name}"):
                    self.follow(scripts.get(step, ""), folder)

    def _add(self, folder: str, *names: str) -> None:
        for name in names:
            path = posixpath.normpath(posixpath.join(folder, name))
            if path in self._files and path not in self.paths:
                self.paths.add(path)
                text = self._read(path) or ""
                if path.endswith((".sh", "akefile", "ustfile")) or _SHELL_SCRIPT.match(text):
                    self.follow(re.sub(r"(?m)^\s*#.*", "", text), folder)
