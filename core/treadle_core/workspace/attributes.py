"""What `.gitattributes` means for a checkpoint: files that only look changed, and filters."""

import filecmp
import os
import re
import stat
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path, PurePosixPath

from treadle_core.files import is_inside, read_untrusted, write_whole
from .checkpoint_repo import CheckpointRepo
from .git import Git

_NAMES_A_FILTER = re.compile(rb"(?m)^[^#\n]*\bfilter=(?!lfs\b)")
_MAX_BYTES = 1_000_000


def as_checked_out(git: Git, records: Path, edited: Collection[str]) -> set[str]:
    """Those of these files that nobody has changed.

    Git calls a file modified if adding it would convert it, as when it was committed with CRLF
    before a rule for line endings came.
    """
    if not _attribute_files(git.cwd, edited):
        return set()
    with tempfile.TemporaryDirectory(dir=records) as folder:
        listing = "".join(f"{path}\0" for path in edited)
        git.maybe("checkout-index", f"--prefix={folder}/", "-z", "--stdin", stdin=listing)
        return {path for path in edited if _are_alike(git.cwd, Path(folder), path)}


def needing_a_filter(
    git: Git, checkpoints: CheckpointRepo, base: str, paths: Collection[str]
) -> dict[str, str]:
    """Each with the name of its filter, which may be all that keeps a secret out of a commit.

    The base's attributes count as well, or deleting one line would let the file through.
    """
    found: dict[str, str] = {}
    if any(map(_NAMES_A_FILTER.search, _attribute_files(git.cwd, paths))):
        found |= _filters(git, paths)
    if paths and _base_has_filters(checkpoints, base):
        with tempfile.TemporaryDirectory(dir=checkpoints.path, prefix="tmp") as folder:
            at_the_base = git.with_index(Path(folder, "index"))
            at_the_base("read-tree", base)
            found |= _filters(at_the_base, paths, "--cached")
    required = {name for name in {*found.values()} if _is_required(checkpoints, name)}
    return {path: name for path, name in found.items() if name in required}


def _attribute_files(work: Path, paths: Collection[str]) -> list[bytes]:
    folders = {folder for path in paths for folder in PurePosixPath(path).parents}
    texts = (read_untrusted(work / folder / ".gitattributes", _MAX_BYTES) for folder in folders)
    return [text for text in texts if text]


def _are_alike(work: Path, fresh: Path, path: str) -> bool:
    with suppress(OSError):
        modes = [(root / path).lstat().st_mode for root in (work, fresh)]
        return (
            all(map(stat.S_ISREG, modes))
            and not (modes[0] ^ modes[1]) & stat.S_IXUSR
            and is_inside(work, path)
            and filecmp.cmp(work / path, fresh / path, shallow=False)
        )
    return False


def _filters(git: Git, paths: Collection[str], *options: str) -> dict[str, str]:
    listing = os.fsencode("".join(f"{path}\0" for path in paths))
    answer = git.raw("check-attr", *options, "-z", "--stdin", "filter", stdin=listing)
    fields = os.fsdecode(answer).split("\0")
    named = zip(fields[::3], fields[2::3], strict=False)
    return {
        path: name for path, name in named if name not in ("unspecified", "unset", "set", "lfs")
    }


def _base_has_filters(checkpoints: CheckpointRepo, base: str) -> bool:
    record = checkpoints.path / f"filters-{base}"
    if not record.exists():
        local = read_untrusted(checkpoints.path / "info/attributes", _MAX_BYTES) or b""
        lines = local + b"\n" + os.fsencode(checkpoints.attribute_lines(base, "filter="))
        write_whole(record, "yes" if _NAMES_A_FILTER.search(lines) else "")
    return bool(record.read_text())


def _is_required(checkpoints: CheckpointRepo, name: str) -> bool:
    """Unless the operator's git knows it and can do without. A locked git-crypt is unknown."""
    origin = checkpoints.git.maybe("config", "remote.origin.url") or ""
    git = checkpoints.remote.inside(origin) if origin.startswith("/") else checkpoints.remote
    if required := git.maybe("config", "--type=bool", f"filter.{name}.required"):
        return required == "true"
    return not any(git.maybe("config", f"filter.{name}.{key}") for key in ("clean", "process"))
