"""Tells the files of a new environment, cache or build from what was written beside them."""

import os
import re
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate
from pathlib import Path

from treadle_core.files import is_inside, read_untrusted, stamp

_MARKS_OF_A_BUILD = (
    *("/conda-meta/history", "/CACHEDIR.TAG", "/CMakeCache.txt"),
    "/meson-info/meson-info.json",
)
_SETUPTOOLS_BUILD = re.compile(r"(?:.*?/)?build/(?=lib[./])")
# Each of these matches the start of a path within the folder, up to what is the tool's own.
_OF_AN_ENVIRONMENT = re.compile(
    r"lib(64)?/(python|pypy)[^/]*/|bin/((de)?[Aa]ctivate|python|pypy|pydoc\.bat)[^/]*$"
    r"|(lib64|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock)$"
)
_OF_A_BUILD = re.compile(r"[^/]+/|(?!.*\.(md|rst|adoc|py|sh|sql|ipynb|csv)$|(?i:notes|todo)).+")
# In a package's RECORD, a file that it has installed outside `site-packages`.
_INSTALLED = re.compile(rb"(?m)^(?:\.\./){3}([^,\n]+),")
_LONGEST_RECORD = 5_000_000
_AMONG_SOURCES = re.compile(r"(CMakeCache\.txt|cmake_install\.cmake|CTestTestfile\.cmake)$")


def made_by_tools(
    root: Path, paths: Collection[str], holds_sources: Callable[[str], bool] = lambda _: False
) -> dict[str, str]:
    """Those of these new files that a tool made, each with itself or its folder of such files."""
    marked = {
        folder: _AMONG_SOURCES
        if not folder or stamp(root / folder / "CMakeLists.txt") or holds_sources(folder)
        else _OF_A_BUILD
        for folder in _builds(root, paths)
    }
    marked |= dict.fromkeys(environments := _environments(root, paths), _OF_AN_ENVIRONMENT)
    installed = {folder + name for folder in environments for name in _installed(root / folder)}
    return {path: path for path in installed.intersection(paths)} | {
        path: folder + own[0]
        for path in (paths if marked else ())
        for folder in reversed(_folders_of(path))
        if folder in marked and (own := marked[folder].match(path.removeprefix(folder)))
    }


def _folders_of(path: str) -> list[str]:
    return [*accumulate((f"{part}/" for part in path.split("/")[:-1]), initial="")]


def _environments(root: Path, paths: Collection[str]) -> list[str]:
    marks = (path for path in paths if f"/{path}".endswith("/bin/activate"))
    folders = (path.removesuffix("bin/activate") for path in marks)
    return [folder for folder in folders if stamp(root / folder / "pyvenv.cfg")]


def _installed(environment: Path) -> Iterator[str]:
    for record in environment.glob("lib/*/site-packages/*.dist-info/RECORD"):
        if is_inside(environment, str(record.relative_to(environment))):
            listed = read_untrusted(record, _LONGEST_RECORD) or b""
            yield from map(os.fsdecode, _INSTALLED.findall(listed))


def _builds(root: Path, paths: Collection[str]) -> set[str]:
    marks = [path for path in paths if f"/{path}".endswith(_MARKS_OF_A_BUILD)]
    found = {
        path.removesuffix(mark[1:])
        for path in marks
        for mark in _MARKS_OF_A_BUILD
        if f"/{path}".endswith(mark)
    }
    # The mark that setuptools leaves is an empty folder, which git does not list.
    builds = {build[0] for path in paths if (build := _SETUPTOOLS_BUILD.match(path))}
    return found | {folder for folder in builds if any((root / folder).glob("bdist.*"))}
