"""Keeps copies of what an agent made and git ignores, such as a report, since no commit will."""

import filecmp
import shutil
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from treadle_core.files import is_inside, read_untrusted, remove, write_whole
from treadle_core.globs import matching
from treadle_core.loop.spec import Project
from .generated_files import GeneratedFiles
from .git import printable
from .layout import CheckoutDirs
from .path_patterns import BUILT, DOCUMENTS, ELF, is_output
from .tool_folders import made_by_tools

MOST_FILES = 50
MAX_FILE_BYTES = 20_000_000
# A folder with more is a tool's output.
_CROWDED = 100
_OUTPUT = matching(["build/", "dist/", "target/", "coverage/", "htmlcov/", ".next/", ".turbo/"])


def keep_copies(
    dirs: CheckoutDirs,
    generated: GeneratedFiles,
    changed: Collection[str],
    *,
    gone: Collection[str],
    ignored: Collection[str],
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
        if generated.was_made_by_a_check(path) and _is_still_output(dirs, generated, path):
            continue
        if (name in kept or len(kept) < MOST_FILES) and _copy(work, path, copies / name):
            kept.add(name)


def _is_still_output(dirs: CheckoutDirs, generated: GeneratedFiles, path: str) -> bool:
    """The agent has only run the check again."""
    is_a_report = _OUTPUT.match_file(path) or is_output(dirs.work, path, was_made_by_a_check=True)
    return is_a_report or generated.is_as_a_check_made_it(path)


def put_back(dirs: CheckoutDirs, tracked: Collection[str]) -> None:
    """Into a checkout that has been laid out and set up again."""
    for name in kept_copies(dirs):
        if name not in tracked and is_inside(dirs.work, name):
            with suppress(OSError):
                (dirs.work / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(dirs.ignored_files / name, dirs.work / name)


def without_a_copy(dirs: CheckoutDirs) -> list[str]:
    """What an agent made that is in no commit, was too much to copy, and is no tool's output."""
    generated, kept = GeneratedFiles(dirs), {*kept_copies(dirs)}
    left = [path for path in generated.uncommitted if printable(path) not in kept]
    return no_tools_output(dirs, generated, left)


def no_tools_output(dirs: CheckoutDirs, generated: GeneratedFiles, left: list[str]) -> list[str]:
    of_tools, of_checks = made_by_tools(dirs.work, left), (*generated.folders_of_checks,)
    made = (
        p for p in left if not (p in of_tools or p.startswith(of_checks) or _OUTPUT.match_file(p))
    )
    own = (p for p in made if not (BUILT.match_file(p) or generated.was_made_by_a_check(p)))
    return [
        path
        for path in own
        if (dirs.work / path).is_symlink() or _is_worth_keeping(read_untrusted(dirs.work / path, 4))
    ]


def only_in_the_checkout(dirs: CheckoutDirs, project: Project | None) -> list[str]:
    """Those without a copy, and the files that were copied in and now differ."""
    originals = {name: Path(project.repo, name) for name in project.copied} if project else {}
    edited = (
        name
        for name, old in originals.items()
        if old.is_file() and is_inside(dirs.work, name) and (dirs.work / name).is_file()
        if not filecmp.cmp(old, dirs.work / name, shallow=False)
    )
    return [*map(printable, [*without_a_copy(dirs), *edited])]


def _is_worth_keeping(content: bytes | None) -> bool:
    return content is not None and not content.startswith(ELF)


def _copy(work: Path, path: str, target: Path) -> bool:
    content = read_untrusted(work / path, MAX_FILE_BYTES + 1) if is_inside(work, path) else None
    if content is None or not _is_worth_keeping(content) or len(content) > MAX_FILE_BYTES:
        return False
    write_whole(target, content)
    target.chmod(0o644 | (work / path).lstat().st_mode & 0o111)
    return True


def kept_copies(dirs: CheckoutDirs) -> list[str]:
    folder = dirs.ignored_files
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
