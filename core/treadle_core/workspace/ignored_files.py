"""Keeps copies of what an agent made and git ignores, such as a report, since no commit will."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from treadle_core.files import is_inside, read_untrusted, remove, write_whole
from .git import printable
from .layout import CheckoutDirs
from .path_patterns import BUILT, DOCUMENTS

MOST_FILES = 50
MAX_FILE_BYTES = 20_000_000
# A folder with more is a tool's output.
_CROWDED = 100


def keep_copies(
    dirs: CheckoutDirs, changed: Collection[str], *, gone: Collection[str], ignored: Collection[str]
) -> None:
    """A copy goes when the agent deletes or commits its original."""
    crowds = Counter(path.partition("/")[0] for path in ignored)
    work, copies, kept = dirs.work, dirs.ignored_files, {*kept_copies(dirs)}
    for name in kept & {*map(printable, gone)}:
        remove(copies / name)
        kept.remove(name)
    for path in sorted(changed, key=lambda path: (not DOCUMENTS.match_file(path), path.count("/"))):
        is_among_output = crowds[path.partition("/")[0]] > _CROWDED
        stands_out = path.count("/") == 1 and DOCUMENTS.match_file(path)
        name = printable(path)
        if BUILT.match_file(path) or (is_among_output and not stands_out):
            continue
        if (name in kept or len(kept) < MOST_FILES) and _copy(work, path, copies / name):
            kept.add(name)


def _copy(work: Path, path: str, target: Path) -> bool:
    content = read_untrusted(work / path, MAX_FILE_BYTES + 1) if is_inside(work, path) else None
    if not content or len(content) > MAX_FILE_BYTES or content.startswith(b"\x7fELF"):
        return False
    write_whole(target, content)
    return True


def kept_copies(dirs: CheckoutDirs) -> list[str]:
    folder = dirs.ignored_files
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
