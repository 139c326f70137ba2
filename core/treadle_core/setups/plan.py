"""Which set-up command a checkout needs."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from treadle_core.files import is_inside, stamp
from . import compiled, node, python
from .files import Install, ProjectFiles, folders_entered, words_of
from .python_needs import local_packages


class Ecosystem(NamedTuple):
    # A command that has one of these words needs this ecosystem.
    words: frozenset[str]
    # Set-up runs again when one of these changes.
    manifests: tuple[str, ...]
    install: Callable[[ProjectFiles], Install | None]
    suggest_check: Callable[[ProjectFiles], str | None]


_ECOSYSTEMS = (
    Ecosystem(python.WORDS, python.MANIFESTS, python.install, python.suggest_check),
    Ecosystem(
        frozenset(["cargo"]), ("Cargo.toml", "Cargo.lock"), compiled.cargo, compiled.cargo_check
    ),
    Ecosystem(frozenset(["go", "gotestsum"]), ("go.mod", "go.sum"), compiled.go, compiled.go_check),
    Ecosystem(frozenset(["mvn", "mvnw"]), ("pom.xml",), compiled.maven, compiled.maven_check),
    Ecosystem(compiled.GRADLE_WORDS, compiled.GRADLE_FILES, compiled.gradle, compiled.gradle_check),
    Ecosystem(node.WORDS, node.MANIFESTS, node.install, node.suggest_check),
)
# These imply no command, but one that was given runs again when they change.
_OTHER_LOCKS = ("Gemfile.lock", "composer.lock")
_MANIFESTS = frozenset([*(name for one in _ECOSYSTEMS for name in one.manifests), *_OTHER_LOCKS])
_COMPILED = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".pyx", ".pxd", ".pxi", ".rs", ".f90")
_VENV = "python3 -m venv --system-site-packages .venv"


def setup_command(given: str | None, files: ProjectFiles, *, is_lenient: bool = False) -> str:
    """The given command, or else what the project's files imply, which may be nothing."""
    if given is None:
        return " && ".join(dict.fromkeys(_implied(files, is_lenient=is_lenient)))
    # The Python on PATH cannot be written to from inside the sandbox.
    needs_a_venv = re.search(r"\bpip3? install", given) and not re.search("venv|--user", given)
    return f"{_VENV} && hash -r && {given}" if needs_a_venv else given


def suggest_check(files: ProjectFiles) -> str | None:
    suggestions = [*(one.suggest_check(files) for one in _ECOSYSTEMS), compiled.make_check(files)]
    return next(filter(None, suggestions), None)


def project_folders(files: ProjectFiles) -> list[Path]:
    """Those that the commands change to, and the one where they start.

    If that holds no project, the paths that they name may lead to one.
    """
    text = "\n".join(files.followed.commands)
    names = folders_entered(text)
    if "" in names:
        # A folder's name is worked out, as from `$(dirname "$0")/web` or a list in a variable.
        names += sorted(re.sub(r"^[./]+", "", word) for word in words_of(text))
        names += re.findall(r"""\$\{?\w+}?"?/([\w./@-]+)""", text)
        patterns = re.findall(r"[\w./-]+/\*[\w./-]*|(?<= )\*/", text)
        names += [name for pattern in patterns for name in files.matching(pattern)]
    elif not names:
        paths = sorted(word for word in words_of("\n".join(files.commands)) if "/" in word)
        names = paths if paths and not _is_a_project(files) else []
    found = (_project_around(files, name) for name in names)
    return list(dict.fromkeys([*filter(None, found), files.folder]))


def _project_around(files: ProjectFiles, name: str) -> Path | None:
    for place in files.at(Path(os.path.normpath(files.folder / name))).upwards:
        is_reachable = is_inside(files.root, str(place.folder.relative_to(files.root)))
        if is_reachable and _is_a_project(place):
            return None if files.folder.is_relative_to(place.folder) else place.folder
    return None


def _is_a_project(place: ProjectFiles) -> bool:
    return bool(_MANIFESTS & _names_in(place.folder) or python.requirement_files(place))


def manifest_stamps(files: ProjectFiles) -> dict[str, list[int]]:
    """A monorepo often has one lock file at its root for all of its folders."""
    places = [up for folder in project_folders(files) for up in files.at(folder).upwards]
    return {
        str(place.folder.relative_to(files.root) / name): stamp(place.folder / name)
        for place in places
        for name in (
            *sorted(_MANIFESTS & _names_in(place.folder)),
            *python.requirement_files(place),
        )
        if place.has(name)
    }


def installed_sources(
    files: ProjectFiles, tracked: Callable[[], Iterable[str]]
) -> dict[str, list[int]]:
    """Installing compiles or copies these, so after an edit it must be done again."""
    places = [*map(files.at, project_folders(files))]
    compiles = any(python.may_compile(place) or place.has("binding.gyp") for place in places)
    copied = tuple(
        f"{os.path.relpath(place.folder / package, files.root)}/".removeprefix("./")
        for place in places
        for package in local_packages(place)
    )
    paths = tracked() if compiles or copied else ()
    found = (
        one for one in paths if one.startswith(copied) or (compiles and one.endswith(_COMPILED))
    )
    return {path: stamp(files.root / path) for path in found}


def _implied(files: ProjectFiles, *, is_lenient: bool) -> Iterator[str]:
    """What the commands need must install. The rest is tried if it is locked, or may be needed."""
    places = [files.followed.at(folder) for folder in project_folders(files)]
    words = {word for place in places for word in place.words}
    needed = [ecosystem for ecosystem in _ECOSYSTEMS if ecosystem.words & words]
    for place in places:
        for ecosystem in _ECOSYSTEMS:
            install = ecosystem.install(place)
            if install is None or not (ecosystem in needed or install.is_locked or not needed):
                continue
            command = " && ".join(install.lenient if is_lenient else install.strict)
            if place.folder != files.folder:
                command = (
                    f"(cd {shlex.quote(os.path.relpath(place.folder, files.folder))} && {command})"
                )
            is_optional = is_lenient and not (ecosystem in needed and place is places[0])
            yield f"({command} || true)" if is_optional else command


def _names_in(folder: Path) -> set[str]:
    with suppress(OSError):
        return {entry.name for entry in folder.iterdir()}
    return set()
