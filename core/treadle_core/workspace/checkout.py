"""A work tree that untrusted programs write, and the checkpoints that Treadle takes of it.

Git runs here only on the vault and on an index of Treadle's own. It is never asked to `add` or to
look into a submodule: both would run git, and its hooks, in any `.git` that the agent made.
"""

import posixpath
import shutil
from collections.abc import Collection
from functools import partial
from pathlib import Path

from treadle_core.files import is_inside, remove, write_whole
from treadle_core.loop.evidence import Checkpoint
from treadle_core.workspace.attributes import as_checked_out, needing_a_filter
from treadle_core.workspace.git import GitError, printable
from treadle_core.workspace.ignored import keep_copies
from treadle_core.workspace.lent_git import write_git_dir
from treadle_core.workspace.listing import differences
from treadle_core.workspace.paths import (
    LITTER,
    NOT_IGNORED,
    NOT_LITTER,
    folders_of_tools,
    pattern_for,
)
from treadle_core.workspace.places import Site
from treadle_core.workspace.residue import Residue
from treadle_core.workspace.staging import holding_a_secret, stage
from treadle_core.workspace.submodules import submodules_of
from treadle_core.workspace.vault import Vault

MAX_FILES = 20_000
MAX_REASONS = 20
# A new folder that set-up fills with more belongs to a tool, with all that is added to it later.
_FILES_OF_A_TOOL = 100


class CannotCopyIn(GitError):
    """The commit has no place for a file that the project copies in."""


class Checkout:
    def __init__(self, vault: Vault, site: Site, secrets: Collection[str] = ()) -> None:
        self.vault = vault
        self._secrets = secrets
        # Whether the agent's uncommitted files have been noted since any program last ran.
        self._is_noted = False
        self.site = site
        self._index = site.records / "index"
        self._head = site.records / "head"
        self._git = vault.git.with_index(self._index).with_work_tree(site.work, site.remove_pipes)

    @property
    def commit(self) -> str:
        return self._head.read_text()

    def tracked(self) -> list[str]:
        return self._git.fields("ls-files", "-z")

    def unfiltered(self, base: str, paths: Collection[str]) -> dict[str, str]:
        """Those of these files that lie here as committed, each with the filter that they lack."""
        present = [
            path for path in self.tracked() if path in paths and path not in Residue(self.site)
        ]
        return needing_a_filter(self._git, self.vault, base, present)

    def create(self, commit: str) -> None:
        self.site.renew()
        self._is_noted = False
        self.move_to(commit)
        for submodule in submodules_of(self.vault):
            submodule.fill(self.vault, self.site)

    def move_to(self, commit: str) -> None:
        self._git("read-tree", "-u", "--reset", commit)
        write_whole(self._head, commit)

    def copy_in(self, source: Path, relative: str) -> None:
        target = self.site.work / relative
        is_blocked = any(folder.is_file() for folder in target.parents)
        if is_blocked or not is_inside(self.site.work, posixpath.dirname(relative)):
            raise CannotCopyIn(
                f"{relative} cannot be copied in: a symbolic link or a file stands where its "
                "folder should be."
            )
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        is_folder = (source / relative).is_dir()
        copy = shutil.copytree if is_folder else shutil.copy
        copy(source / relative, target)
        Residue(self.site).keep_out([f"{relative}/" if is_folder else relative])

    def lend_git(self, branch: str) -> None:
        """Give programs a `.git` of their own that shows the last checkpoint. It is never read."""
        excluded = [*LITTER, *map(pattern_for, Residue(self.site).for_good)]
        write_git_dir(self.site.work, self.vault, self._index, self.commit, excluded, branch)
        for submodule in submodules_of(self.vault):
            submodule.lend_git(self.vault, self.site)

    def note_uncommitted(self) -> None:
        """Call before set-up or a check, so that what they change can be told from the rest."""
        if not self._is_noted:
            residue = Residue(self.site)
            residue.note_uncommitted(self._all_differences(residue))
        self._is_noted = False

    def disown_changes(self, *, new_files_for_good: bool) -> None:
        """Mark what has changed since `note_uncommitted` as not the agent's work."""
        self.site.unlock()
        residue = Residue(self.site)
        differing = self._all_differences(residue)
        changed = [path for path in differing if not residue.is_as_the_agent_left_it(path)]
        if new_files_for_good:
            made = {p for p in changed if differing[p] and p not in residue.uncommitted}
            residue.keep_out(self._by_folder({p for p in made if p not in residue}, residue))
            changed = [path for path in changed if path not in made or path not in residue]
        residue.keep_out_until_edited(changed)

    def save(self, base: str, last: Checkpoint, message: str) -> Checkpoint:
        """Commit the agent's work. With nothing new, the last checkpoint stands."""
        self.site.unlock()
        residue = Residue(self.site)
        differing = self._all_differences(residue)
        has_new = any(is_new and path not in residue for path, is_new in differing.items())
        not_ignored = differences(self._git, self._index, NOT_IGNORED) if has_new else differing
        work, left_out = self._work(not_ignored, residue), self._submodule_edits(residue)
        if len(work) > MAX_FILES:
            left_out.append(f"{len(work):,} files changed, and one tick may change {MAX_FILES:,}")
        problems = stage(self._git, work[:MAX_FILES], partial(self._objections, base))
        left_out += [f"{path} {problem}" for path, problem in problems.items()]
        staged = {*work[:MAX_FILES]} - problems.keys()
        self._keep_the_rest(
            differing.keys() - staged, differing.keys() - not_ignored.keys(), residue
        )
        tree = self._git("write-tree")
        if tree != last.tree:
            commit = self.vault.commit_on(last.commit, tree, message)
            last = self.vault.checkpoint(base, commit, tree)
            write_whole(self._head, commit)
        return last.but(left_out=tuple(map(printable, left_out[:MAX_REASONS])))

    def _keep_the_rest(self, uncommitted: set[str], ignored: set[str], residue: Residue) -> None:
        before = residue.uncommitted
        residue.note_uncommitted(uncommitted)
        self._is_noted = True
        own = {path: now for path, now in residue.uncommitted.items() if path in ignored}
        changed = [p for p in own if own[p] != before.get(p) and not residue.was_made_by_a_check(p)]
        keep_copies(self.site, changed, gone=before.keys() - uncommitted, ignored=own)

    def _work(self, changed: dict[str, bool], residue: Residue) -> list[str]:
        inner = tuple(f"{submodule.path}/" for submodule in submodules_of(self.vault))
        marked = folders_of_tools(self.site.work, [path for path in changed if changed[path]])
        if of_tools := [folder for folder in marked if not self._git("ls-files", "--", folder)]:
            residue.keep_out(of_tools)
        work = [p for p in changed if p not in residue and not f"{p}/".startswith(inner)]
        edited = [path for path in work if not changed[path]]
        untouched = as_checked_out(self._git, self.site.records, edited)
        return [path for path in work if path not in untouched]

    def _objections(self, base: str, paths: list[str]) -> dict[str, str]:
        filtered = needing_a_filter(self._git, self.vault, base, paths)
        return {
            **{
                path: f"must pass through the git filter “{name}”, which Treadle cannot run"
                for path, name in filtered.items()
            },
            **dict.fromkeys(
                holding_a_secret(self._git, base, paths, self._secrets),
                "holds a key that was granted to the sandbox",
            ),
        }

    def _submodule_edits(self, residue: Residue) -> list[str]:
        reasons, submodules = [], submodules_of(self.vault)
        missing = [submodule for submodule in submodules if submodule.is_missing(self.site)]
        for submodule in submodules:
            if submodule in missing:
                submodule.fill(self.vault, self.site)
                reasons.append(f"{submodule.path} is a submodule, which Treadle puts back")
                continue
            reasons += [
                f"{path} is inside a submodule, which stays at its pinned version "
                f"(delete {submodule.path} to have it put back)"
                for path in submodule.edits(self.vault, self.site)
                if path not in residue
            ]
        return reasons

    def _all_differences(self, residue: Residue) -> dict[str, bool]:
        """Ignored files too, since an edit to `.gitignore` may bring any of them in."""
        folders = [f"--exclude={pattern_for(p)}" for p in residue.for_good if p.endswith("/")]
        found = differences(self._git, self._index, [*NOT_LITTER, *folders])
        for submodule in submodules_of(self.vault):
            found |= submodule.edits(self.vault, self.site, NOT_LITTER)
        return found

    def _by_folder(self, made: set[str], residue: Residue) -> set[str]:
        if len(made) <= _FILES_OF_A_TOOL:
            return made
        new = self._git.fields("ls-files", "-z", "--others", "--directory", *NOT_LITTER)
        for folder in (path for path in new if path.endswith("/")):
            inside = {path for path in made if path.startswith(folder)}
            is_shared = any(path.startswith(folder) for path in residue.uncommitted)
            if len(inside) > _FILES_OF_A_TOOL and not is_shared:
                made = (made - inside) | {folder}
        return made
