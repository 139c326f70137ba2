"""Tells the files of a new environment, cache or build from what was written beside them."""

import re
from collections.abc import Callable, Collection
from itertools import accumulate
from pathlib import Path

from treadle_core.files import stamp

_MARKS_OF_A_BUILD = (
    *("/conda-meta/history", "/CACHEDIR.TAG", "/CMakeCache.txt"),
    "/meson-info/meson-info.json",
)
_SETUPTOOLS_BUILD = re.compile(r"(?:.*?/)?build/(?=lib[./])")
# Each of these matches the start of a path within the folder, up to what is the tool's own.
_OF_AN_ENVIRONMENT = re.compile(
    r"(bin|etc|include|man|share|lib(64)?/(python|pypy)[^/]*)/"
    r"|(lib64|pyvenv\.cfg|CACHEDIR\.TAG|\.gitignore|\.lock)$"
)
_OF_A_BUILD = re.compile(r"[^/]+/|(?!.*\.(md|rst|adoc|py|sh|sql|ipynb|csv)$|(?i:notes|todo)).+")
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
    marked |= dict.fromkeys(_environments(root, paths), _OF_AN_ENVIRONMENT)
    return {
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
