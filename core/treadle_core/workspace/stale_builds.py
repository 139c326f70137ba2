"""Takes out of a new checkout's caches whatever its tools would reuse though the files changed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from treadle_core.files import is_inside, read_untrusted, remove
from .git import Git
from .layout import CheckoutDirs
from .project_cache import GO_BUILDS, NODE_CACHES

_C_SOURCES = (".h", ".hh", ".hpp", ".hxx", ".inc", ".c", ".cc", ".cpp", ".cxx")
_CRATE_NAME = re.compile(r"""\bname\s*=\s*["']([\w-]+)""")
_TARBALLS = (".tgz", ".tar.gz", ".tar")
_LONGEST_MANIFEST = 1_000_000


def drop_stale_builds(
    dirs: CheckoutDirs, git: Git, tracked: Sequence[str], targets: Iterable[str]
) -> None:
    """`targets` are the folders of Cargo's that came from the cache."""
    # Go misses a change to a file that C or assembler code includes.
    if (dirs.home / GO_BUILDS).exists() and _has_c_code(git, tracked):
        _remove(dirs.home, [GO_BUILDS])
    # A package that a lock file names by its hash is not read again.
    if tarballs := {path.rpartition("/")[2] for path in tracked if path.endswith(_TARBALLS)}:
        manifests = " ".join(_texts(dirs.work, tracked, "package.json"))
        if any(name in manifests for name in tarballs):
            _remove(dirs.home, [*NODE_CACHES, ".cache/yarn"])
    # uv knows a wheel from a `find-links` folder by its name alone. Only local ones have a `.rev`.
    local = dirs.home.glob(".cache/uv/wheels-v*/index/*/*/*.rev")
    _remove(dirs.home, {str(mark.parent.relative_to(dirs.home)) for mark in local})
    # Cargo takes a vendored crate to be fixed, and never empties a build script's folder.
    for target in targets:
        crates = {*_CRATE_NAME.findall(" ".join(_texts(dirs.work, tracked, "Cargo.toml")))}
        parts = (dirs.work.glob(f"{target}/*/{kind}/*") for kind in ("build", ".fingerprint"))
        own = (path for found in parts for path in found if path.name.rpartition("-")[0] in crates)
        _remove(dirs.work, [str(path.relative_to(dirs.work)) for path in own])


def _has_c_code(git: Git, tracked: Iterable[str]) -> bool:
    search = ("--no-literal-pathspecs", "grep", "--cached", "-qE", "# *include|#cgo", "--")
    has_c_files = any(path.endswith(_C_SOURCES) for path in tracked)
    return has_c_files or git.maybe(*search, "*.go", "*.[sS]") is not None


def _texts(work: Path, tracked: Iterable[str], name: str) -> Iterator[str]:
    for path in (path for path in tracked if path.rpartition("/")[2] == name):
        yield (read_untrusted(work / path, _LONGEST_MANIFEST) or b"").decode(errors="replace")


def _remove(root: Path, names: Iterable[str]) -> None:
    for name in (name for name in names if is_inside(root, name)):
        remove(root / name)
