"""A work tree that untrusted programs write, and the checkpoints that Treadle takes of it.

Git runs here only on the vault and on an index of Treadle's own. It is never asked to `add` or to
look into a submodule: both would run git, and its hooks, in any `.git` that the agent made.
"""

import os
import posixpath
import shutil
from pathlib import Path

from treadle_core.loop.evidence import Checkpoint
from treadle_core.workspace.git import Git, GitError, printable
from treadle_core.workspace.paths import LITTER, UNTRACKED
from treadle_core.workspace.places import Site, is_inside, remove
from treadle_core.workspace.residue import Residue
from treadle_core.workspace.submodules import submodules_of
from treadle_core.workspace.vault import LFS_FILTER, Vault

MAX_FILE_BYTES = 100_000_000
MAX_FILES = 20_000


class Checkout:
    def __init__(self, vault: Vault, site: Site) -> None:
        self.vault = vault
        self.site = site
        self._index = site.records / "index"
        self._head = site.records / "head"
        self._git = vault.git.with_index(self._index).with_work_tree(site.work)

    @property
    def commit(self) -> str:
        return self._head.read_text()

    def create(self, commit: str) -> None:
        self.site.renew()
        self.move_to(commit)
        for submodule in submodules_of(self.vault):
            submodule.fill(self.vault, self.site)

    def move_to(self, commit: str) -> None:
        self._git("read-tree", "-u", "--reset", commit)
        self._set_head(commit)

    def copy_in(self, source: Path, relative: str) -> None:
        target = self.site.work / relative
        if not is_inside(self.site.work, posixpath.dirname(relative)):
            raise GitError(f"{relative} cannot be copied in: its folder is now a symbolic link.")
        remove(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        copy = shutil.copytree if (source / relative).is_dir() else shutil.copy
        copy(source / relative, target)
        Residue(self.site).add(for_good=[relative])

    def lend_git(self, branch: str) -> None:
        """Give programs a `.git` of their own that shows the last checkpoint. It is never read."""
        git_dir = self.site.work / ".git"
        remove(git_dir)
        sha256 = "[extensions]\n\tobjectFormat = sha256\n" if len(self.commit) > 40 else ""
        files = {
            "HEAD": f"ref: refs/heads/{branch}\n",
            f"refs/heads/{branch}": f"{self.commit}\n",
            "objects/info/alternates": f"{self.vault.path / 'objects'}\n",
            "info/exclude": "\n".join([*LITTER, *(f"/{p}" for p in Residue(self.site).for_good)]),
            "config": f"[core]\n\trepositoryFormatVersion = 1\n{sha256}"
            "[user]\n\tname = Agent\n\temail = agent@localhost\n"
            + (LFS_FILTER if self.vault.uses_lfs else ""),
        }
        for name, text in files.items():
            (git_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (git_dir / name).write_bytes(os.fsencode(text))
        for kept in (self._index, self.vault.path / "packed-refs", self.vault.path / "shallow"):
            if kept.exists():
                shutil.copy2(kept, git_dir)

    def disown_changes(self, *, new_files_for_good: bool) -> None:
        """Mark all that differs from the last checkpoint as not the agent's work."""
        if new_files_for_good:
            made = _list_files(self._git, "--directory", "--no-empty-directory")
            Residue(self.site).add(for_good=made)
        residue = Residue(self.site)
        if changed := [path for path in self._changed() if path not in residue]:
            residue.add(until_edited=changed)

    def save(self, base: str, last: Checkpoint, message: str) -> Checkpoint:
        """Commit the agent's work. With nothing new, the last checkpoint stands."""
        paths, left_out = self._sort(self._changed())
        self._git("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=paths)
        tree = self._git("write-tree")
        if tree != last.tree:
            commit = self._git("commit-tree", "-p", last.commit, tree, stdin=message)
            last = self.vault.checkpoint(base, commit, tree)
            self._set_head(commit)
        return last.but(left_out=tuple(map(printable, left_out[:20])))

    def _sort(self, changed: list[str]) -> tuple[str, list[str]]:
        """The paths to commit, as git reads them, and the reasons why others cannot be."""
        residue, submodules = Residue(self.site), submodules_of(self.vault)
        inner = tuple(f"{submodule.path}/" for submodule in submodules)
        work = [p for p in changed if p not in residue and not f"{p}/".startswith(inner)]
        left_out = [
            f"{path} is inside a submodule, which stays at its pinned version"
            for submodule in submodules
            for path in submodule.edits(self.vault, self.site)
            if path not in residue
        ]
        if len(work) > MAX_FILES:
            left_out.append(f"{len(work):,} files changed, and one tick may change {MAX_FILES:,}")
            work = work[:MAX_FILES]
        problems = {path: problem for path in work if (problem := self._problem_with(path))}
        left_out += [f"{path} {problem}" for path, problem in problems.items()]
        return "".join(f"{path}\0" for path in work if path not in problems), left_out

    def _problem_with(self, path: str) -> str | None:
        file = self.site.work / path
        if file.is_symlink() or file.is_dir() or not file.exists():
            return None
        if not file.is_file() or not os.access(file, os.R_OK):
            return "cannot be read as a file"
        return "is larger than 100 MB" if file.stat().st_size > MAX_FILE_BYTES else None

    def _changed(self) -> list[str]:
        found = _list_files(self._git, "--modified")
        paths = (path for entry in found for path in self._files_in(entry))
        # Where a folder has become a link, adding the link is what removes the files under it.
        return [path for path in paths if is_inside(self.site.work, posixpath.dirname(path))]

    def _files_in(self, entry: str) -> list[str]:
        """Git lists a repository within the checkout as one folder. Its files are work too."""
        if not entry.endswith("/"):
            return [entry]
        git = self._git.with_work_tree(self.site.work / entry)
        inner = _list_files(git.with_index(self.site.records / "no-index"))
        return [path for found in inner for path in self._files_in(entry + found)]

    def _set_head(self, commit: str) -> None:
        draft = self._head.with_suffix(".draft")
        draft.write_text(commit)
        draft.replace(self._head)


def _list_files(git: Git, *options: str) -> list[str]:
    return git.fields("ls-files", "-z", *UNTRACKED, *options)
