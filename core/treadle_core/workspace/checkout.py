"""A work tree that untrusted programs write, and the checkpoints that Treadle takes of it.

Git runs here only on the repo and on an index of Treadle's own. It is never asked to `add` or to
look into a submodule: both would run git, and its hooks, in any `.git` that the agent made.
"""

import json
import posixpath
import shutil
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from treadle_core.files import is_inside, remove, stamp, write_whole
from treadle_core.globs import matching
from treadle_core.loop.evidence import Checkpoint
from treadle_core.masking import Masker
from .agent_git_dir import write_git_dir
from .attributes import as_checked_out, needing_a_filter
from .checkpoint_repo import CheckpointRepo
from .generated_files import GeneratedFiles
from .git import GitError, printable
from .ignored_files import keep_copies
from .layout import CheckoutDirs, Workspace
from .listing import differences, ignored_among
from .path_patterns import (
    FIXTURES_LIKE_LITTER,
    LITTER,
    NOT_LITTER,
    fixtures_like_litter,
    is_output,
    pattern_for,
)
from .project_cache import ProjectCache
from .staging import holding_a_secret, stage
from .stale_builds import drop_stale_builds
from .submodules import submodules_of
from .tool_folders import made_by_tools

MAX_FILES = 20_000
MAX_REASONS = 20
# A new folder that set-up fills with more belongs to a tool, with all that is added to it later.
_FILES_OF_A_TOOL = 100


class CannotCopyIn(GitError):
    """The commit has no place for a file that the project copies in."""


class Checkout:
    def __init__(
        self, checkpoints: CheckpointRepo, dirs: CheckoutDirs, secrets: Collection[str] = ()
    ) -> None:
        self.checkpoints = checkpoints
        self._secrets = secrets
        # Whether the agent's uncommitted files have been noted since any program last ran.
        self._is_noted = False
        self.dirs = dirs
        self._index = dirs.records / "index"
        self._head = dirs.records / "head"
        self._unrefreshed = dirs.records / "unrefreshed"
        self._fixtures = dirs.records / "fixtures.json"
        self._git = checkpoints.git.with_index(self._index).with_work_tree(
            dirs.work, dirs.remove_pipes
        )

    @property
    def commit(self) -> str:
        return self._head.read_text()

    def tracked(self) -> list[str]:
        return self._git.fields("ls-files", "-z")

    def edited(self) -> dict[str, object]:
        """The committed files that now differ, each with what tells its versions apart."""
        found = self._all_differences(GeneratedFiles(self.dirs))
        return {path: stamp(self.dirs.work / path) for path in found if not found[path]}

    def unfiltered(self, base: str, paths: Collection[str]) -> dict[str, str]:
        """Those of these files that lie here as committed, each with the filter that they lack."""
        present = [
            path
            for path in self.tracked()
            if path in paths and path not in GeneratedFiles(self.dirs)
        ]
        return needing_a_filter(self._git, self.checkpoints, base, present)

    def create(self, commit: str, cache: ProjectCache | None = None) -> None:
        self.dirs.renew()
        builds = cache.copy_packages_to(self.dirs, self.checkpoints) if cache else []
        self._is_noted = False
        self.move_to(commit)
        self._unrefreshed.touch()
        if own := [f"{name}/" for name in builds if not self._git("ls-files", "--", name)]:
            GeneratedFiles(self.dirs).keep_out(own)
        tracked = self.tracked()
        drop_stale_builds(self.dirs, self._git, tracked, builds)
        self._fixtures.write_text(json.dumps(fixtures_like_litter(tracked)))
        for submodule in submodules_of(self.checkpoints):
            submodule.fill(self.checkpoints, self.dirs)

    def move_to(self, commit: str) -> None:
        self._git("read-tree", "-u", "--reset", commit)
        write_whole(self._head, commit)

    def follow(self, commit: str) -> None:
        """If it only has another history, work that is not committed stays."""
        if self.checkpoints.have_the_same_files(self.commit, commit):
            write_whole(self._head, commit)
        else:
            ignored = ignored_among(
                self._git, self._outside_submodules(GeneratedFiles(self.dirs).uncommitted)
            )
            self.move_to(commit)
            self.keep_ignoring(ignored)

    def keep_ignoring(self, paths: Iterable[str]) -> None:
        """Another commit's `.gitignore` may lack the line that kept such a file out."""
        own = self._outside_submodules(paths)
        if exposed := {*own} - ignored_among(self._git, own):
            GeneratedFiles(self.dirs).also_keep_out_until_edited(exposed)

    def change_to(self, tree: str) -> None:
        """As an agent would, so that the next checkpoint takes the difference."""
        self._git("read-tree", "-u", "--reset", tree)
        self._git("read-tree", "--reset", self.commit)

    def copy_in(self, source: Path, relative: str) -> None:
        target = self.dirs.work / relative
        is_blocked = any(folder.is_file() for folder in target.parents)
        if is_blocked or not is_inside(self.dirs.work, posixpath.dirname(relative)):
            raise CannotCopyIn(
                f"{relative} cannot be copied in: a symbolic link or a file stands where its "
                "folder should be."
            )
        if not (source / relative).exists():
            raise CannotCopyIn(
                f"{source / relative} is gone, and the project's `copy` names it. Put it back."
            )
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        is_folder = (source / relative).is_dir()
        copy = shutil.copytree if is_folder else shutil.copy
        copy(source / relative, target)
        GeneratedFiles(self.dirs).keep_out([f"{relative}/" if is_folder else relative])

    def lend_git(self, branch: str) -> None:
        """Give programs a `.git` of their own that shows the last checkpoint."""
        spared = (f"!{pattern}" for pattern in FIXTURES_LIKE_LITTER)
        excluded = [*LITTER, *spared, *map(pattern_for, GeneratedFiles(self.dirs).for_good)]
        write_git_dir(self.dirs.work, self.checkpoints, self._index, self.commit, excluded, branch)
        for submodule in submodules_of(self.checkpoints):
            submodule.lend_git(self.checkpoints, self.dirs)

    def note_uncommitted(self) -> None:
        """Call before set-up or a check, so that what they change can be told from an agent's."""
        if not self._is_noted and isinstance(self.dirs, Workspace):
            generated = GeneratedFiles(self.dirs)
            generated.note_uncommitted(self._all_differences(generated))
        self._is_noted = False

    def disown_changes(self, *, new_files_for_good: bool) -> list[str]:
        """Mark what has changed since `note_uncommitted` as not the agent's work, and list it."""
        self.dirs.unlock()
        generated = GeneratedFiles(self.dirs)
        differing = self._all_differences(generated)
        changed = [path for path in differing if not generated.is_as_the_agent_left_it(path)]
        if new_files_for_good:
            made = {p for p in changed if differing[p] and p not in generated.uncommitted}
            generated.keep_out(
                self._in_new_folders({p for p in made if p not in generated}, generated)
            )
            changed = [path for path in changed if path not in made or path not in generated]
        generated.keep_out_until_edited(changed, by_a_check=not new_files_for_good)
        return changed

    def save(self, base: str, last: Checkpoint, message: str) -> Checkpoint:
        """Commit the agent's work. With nothing new, the last checkpoint stands."""
        self.dirs.unlock()
        generated = GeneratedFiles(self.dirs)
        differing = self._all_differences(generated)
        has_new = any(is_new and path not in generated for path, is_new in differing.items())
        not_ignored = self._not_ignored() if has_new else differing
        work, left_out = self._work(base, not_ignored, generated), self._submodule_edits(generated)
        if len(work) > MAX_FILES:
            left_out.append(f"{len(work):,} files changed, and one tick may change {MAX_FILES:,}")
        problems = stage(self._git, work[:MAX_FILES], partial(self._objections, base))
        left_out += [f"{path} {problem}" for path, problem in problems.items()]
        staged = {*work[:MAX_FILES]} - problems.keys()
        for_no_commit = {p for p in differing if p not in not_ignored or self._is_in_a_submodule(p)}
        self._keep_the_rest(differing.keys() - staged, for_no_commit, generated)
        tree = self._git("write-tree")
        if tree != last.tree:
            last = self.checkpoints.new_checkpoint(base, last.commit, tree, message)
            write_whole(self._head, last.commit)
        return last.but(
            left_out=tuple(Masker(self._secrets)(printable(one)) for one in left_out[:MAX_REASONS])
        )

    def _keep_the_rest(
        self, uncommitted: set[str], ignored: set[str], generated: GeneratedFiles
    ) -> None:
        before = generated.uncommitted
        generated.note_uncommitted(uncommitted)
        self._is_noted = True
        own = {path: now for path, now in generated.uncommitted.items() if path in ignored}
        changed = [p for p in own if own[p] != before.get(p)]
        keep_copies(self.dirs, generated, changed, gone=before.keys() - uncommitted, ignored=own)

    def _work(self, base: str, changed: dict[str, bool], generated: GeneratedFiles) -> list[str]:
        if of_tools := self._of_tools(base, [path for path in changed if changed[path]]):
            generated.keep_out(of_tools)
        generated.keep_out_if_as_a_check_made_them(path for path in changed if changed[path])
        work = [p for p in changed if p not in generated and not self._is_in_a_submodule(p)]
        new = {p: generated.was_made_by_a_check(p) for p in work[:MAX_FILES] if changed[p]}
        if output := {p for p in new if is_output(self.dirs.work, p, was_made_by_a_check=new[p])}:
            generated.keep_out(output)
            work = [path for path in work if path not in output]
        edited = [path for path in work if not changed[path]]
        untouched = as_checked_out(self._git, self.dirs.records, edited)
        return [path for path in work if path not in untouched]

    def _of_tools(self, base: str, new: list[str]) -> set[str]:
        """No folder that has committed files is among them."""

        def is_in_the_base(folder: str) -> bool:
            return bool(self._git("ls-tree", base, "--", folder))

        found = {*made_by_tools(self.dirs.work, new, is_in_the_base).values()}
        return {
            one for one in found if not (one.endswith("/") and self._git("ls-files", "--", one))
        }

    def _outside_submodules(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if not self._is_in_a_submodule(path)]

    def _is_in_a_submodule(self, path: str) -> bool:
        return f"{path}/".startswith(self._submodule_folders)

    @cached_property
    def _submodule_folders(self) -> tuple[str, ...]:
        return tuple(f"{submodule.path}/" for submodule in submodules_of(self.checkpoints))

    def _objections(self, base: str, paths: list[str]) -> dict[str, str]:
        filtered = needing_a_filter(self._git, self.checkpoints, base, paths)
        return {
            **{
                path: f"must pass through the git filter “{name}”, which Treadle cannot run"
                for path, name in filtered.items()
            },
            **dict.fromkeys(
                holding_a_secret(self._git, base, paths, self._secrets),
                "holds a key that was granted to the sandbox, or a mirror's private address. "
                "Take that out, or delete the file",
            ),
        }

    def _submodule_edits(self, generated: GeneratedFiles) -> list[str]:
        reasons, submodules = [], submodules_of(self.checkpoints)
        missing = [submodule for submodule in submodules if submodule.is_missing(self.dirs)]
        for submodule in submodules:
            if submodule in missing:
                submodule.fill(self.checkpoints, self.dirs)
                reasons.append(f"{submodule.path} is a submodule, which Treadle puts back")
                continue
            reasons += [
                f"{path} is inside a submodule, which stays at its pinned version "
                f"(delete {submodule.path} to have it put back)"
                for path in submodule.edits(self.checkpoints, self.dirs)
                if path not in generated
            ]
        return reasons

    def _refresh_once(self) -> None:
        """Until then, git reads every file that was written in the same second as the index."""
        with suppress(FileNotFoundError):
            if int(self._unrefreshed.stat().st_mtime) < int(time.time()):
                self._git.maybe("update-index", "-q", "--ignore-submodules", "--refresh")
                self._unrefreshed.unlink()

    def _differences(self, *options: str) -> dict[str, bool]:
        self._refresh_once()
        spared = json.loads(self._fixtures.read_text()) if self._fixtures.exists() else []
        litter = [
            *NOT_LITTER,
            *(f"--exclude=!{pattern}" for pattern in (*spared, *FIXTURES_LIKE_LITTER)),
        ]
        return differences(self._git, self._index, [*litter, *options])

    def _not_ignored(self) -> dict[str, bool]:
        """Sparing a fixture outranks `.gitignore` too, so git is asked about those again."""
        found, spared = self._differences("--exclude-standard"), matching(FIXTURES_LIKE_LITTER)
        new = [path for path in found if found[path] and spared.match_file(path)]
        left_out = ignored_among(self._git, new)
        return {path: is_new for path, is_new in found.items() if path not in left_out}

    def _all_differences(self, generated: GeneratedFiles) -> dict[str, bool]:
        """Ignored files too, since an edit to `.gitignore` may bring any of them in."""
        found = self._differences(*generated.git_excludes)
        for submodule in submodules_of(self.checkpoints):
            found |= submodule.edits(self.checkpoints, self.dirs, NOT_LITTER)
        return found

    def _in_new_folders(self, made: set[str], generated: GeneratedFiles) -> set[str]:
        """A file among the project's own, such as a lock file, is left out: it may become work."""
        new = (
            self._git.fields("ls-files", "-z", "--others", "--directory", *NOT_LITTER)
            if made
            else []
        )
        found = set[str]()
        for folder in (path for path in new if path.endswith("/")):
            inside = {path for path in made if path.startswith(folder)}
            holds_work = any(path.startswith(folder) for path in generated.uncommitted)
            found |= {folder} if len(inside) > _FILES_OF_A_TOOL and not holds_work else inside
        return found
