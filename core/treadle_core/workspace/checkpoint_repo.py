"""The git directory that holds a loop's checkpoints. No agent can write to it."""

import io
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from treadle_core.files import add_link, name_for
from treadle_core.loop.evidence import Checkpoint, Diffstat
from .cloning import clone_local, clone_remote, fetch_missing_files
from .git import FETCH_AND_NO_MORE, OWN_NAME, Git, GitError, printable
from .path_patterns import GOVERNING, STEERING, TESTS

MAX_DIFF_BYTES = 1_000_000
_PATHS_NAMED = 8
GITLINK = "160000"
SYMLINK = "120000"
ABSENT = "000000"
LFS_FILTER = '[filter "lfs"]\n\tprocess = git-lfs filter-process\n\trequired = true\n'
# Checkpoints are named by the store and not by refs, so git must never collect them.
_SETTINGS = (
    "[core]\n\tfsync = committed\n\tfsyncMethod = batch\n"
    "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"
)


class TreeEntry(NamedTuple):
    mode: str
    blob: str


class Change(NamedTuple):
    path: str
    before: TreeEntry
    after: TreeEntry
    # Both None for a binary file.
    added: int | None
    removed: int | None

    @property
    def is_new(self) -> bool:
        return self.before.mode == ABSENT

    @property
    def only_adds_lines(self) -> bool:
        return self.removed == 0 and self.before.mode == self.after.mode


@dataclass(frozen=True)
class CheckpointRepo:
    path: Path
    # Has the operator's access to remotes, and so is never pointed at a work tree.
    remote: Git

    @property
    def git(self) -> Git:
        return self.remote.sealed().at(self.path)

    @property
    def anchor_file(self) -> Path:
        """It holds the baseline's anchor, and is written once the checkpoint repo is whole."""
        return self.path / "anchor"

    @property
    def uses_lfs(self) -> bool:
        return LFS_FILTER in (self.path / "config").read_text()

    def create_empty(self) -> str:
        self.git("init", "--quiet", "--bare", "--template=")
        self._configure(_SETTINGS)
        return self.git("commit-tree", "-m", "Start", self.git("mktree"))

    def clone(self, source: str, ref: str, pools: Path, holder: Path | None = None) -> str:
        """Copy `ref`, and the branches that have been pushed. Returns that commit.

        `pools` has what other loops have copied. `holder` is a repository that has `ref`, in case
        the source does not.
        """
        clone = clone_local if source.startswith("/") else clone_remote
        clone(self.remote, source, self.path, ref, pools)
        self._configure(_SETTINGS)
        commit = self.resolve("refs/base") or self.resolve(ref)
        if commit is None:
            self.remote.at(self.path)("fetch", "--update-shallow", "--", holder or "origin", ref)
            commit = self.git("rev-parse", "FETCH_HEAD^{commit}")
        fetch_missing_files(self.remote.at(self.path), commit)
        self.fetch_large_files(commit, pools / name_for(source, "lfs"))
        return commit

    def fetch_branches(self, source: str) -> list[str]:
        """Returns the tips that the source has today."""
        branches = ("--prune", "--", source, "+refs/heads/*:refs/today/*")
        self.remote.at(self.path)(*FETCH_AND_NO_MORE, *branches)
        return self.git("for-each-ref", "--format=%(objectname)", "refs/today").split()

    def anchor_of(self, commit: str) -> str:
        """Its newest ancestor on the source's default branch, since other branches get deleted."""
        return self.git.maybe("merge-base", commit, "HEAD") or commit

    def is_untouched(self, commit: str) -> bool:
        """Whether no loop's work is in it, other than what has been merged."""
        unmerged = (commit, "--not", "--branches", "--remotes")
        return not self.git("rev-list", "-1", f"--committer=^{OWN_NAME} <", *unmerged)

    def contains(self, commit: str, ancestor: str) -> bool:
        """False also for an ancestor that this repo does not have."""
        return self.git.maybe("merge-base", "--is-ancestor", ancestor, commit) == ""

    def have_the_same_files(self, one: str, other: str) -> bool:
        return one == other or not self.git("diff-tree", one, other)

    def resolve(self, ref: str) -> str | None:
        return self.git.maybe("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def entries(self, commit: str) -> dict[str, TreeEntry]:
        listed = (line.split("\t", 1) for line in self.git.fields("ls-tree", "-rz", commit))
        return {path: TreeEntry(*details.split()[::2]) for details, path in listed}

    def read(self, commit: str, path: str) -> str | None:
        content = self.read_all(commit, [path]).get(path)
        return None if content is None else content.decode("utf-8-sig", errors="replace")

    def read_all(self, commit: str, paths: Sequence[str]) -> dict[str, bytes]:
        """Those that are files, following links only as far as they stay inside the commit."""
        paths = [path for path in paths if "\n" not in path]
        asked = os.fsencode("".join(f"{commit}:{path}\n" for path in paths))
        batch = ("cat-file", "--batch", "--follow-symlinks")
        answer, found = io.BytesIO(self.git.raw(*batch, stdin=asked) if paths else b""), {}
        for path in paths:
            *kind, size = answer.readline().split()
            content = answer.read(int(size) + 1) if size.isdigit() else b""
            if content and kind[1:] == [b"blob"]:
                found[path] = content[:-1]
        return found

    def changes(self, old: str, new: str) -> list[Change]:
        fields = self.git.fields("diff-tree", "-r", "-z", "--raw", "--numstat", old, new)
        files = len(fields) // 3
        raw, counts = fields[: 2 * files : 2], fields[2 * files :]
        return [_change(details, count) for details, count in zip(raw, counts, strict=True)]

    def diff(self, old: str, new: str, limit: int = MAX_DIFF_BYTES) -> str:
        return self.git.text("diff-tree", "-p", "-M", old, new, limit=limit)

    def blob(self, entry: TreeEntry) -> bytes:
        return self.git.raw("cat-file", "blob", entry.blob)

    def commit_on(self, parent: str, tree: str, message: str) -> str:
        return self.git("commit-tree", "-p", parent, tree, stdin=message)

    def commit_with(self, parent: str, entries: Mapping[str, TreeEntry], message: str) -> str:
        """A child of `parent` in which these paths are replaced, added or removed."""
        listing = "".join(f"{mode} {blob}\t{path}\0" for path, (mode, blob) in entries.items())
        with tempfile.TemporaryDirectory(dir=self.path) as scratch:
            git = self.git.with_index(Path(scratch, "index"))
            git("read-tree", parent)
            git("update-index", "-z", "--index-info", stdin=listing)
            return self.commit_on(parent, git("write-tree"), message)

    def new_checkpoint(self, base: str, parent: str, tree: str, message: str) -> Checkpoint:
        with ThreadPoolExecutor(1) as thread:
            commit = thread.submit(self.commit_on, parent, tree, message)
            return self.checkpoint(base, tree, tree).but(commit=commit.result())

    def checkpoint(self, base: str, commit: str, tree: str | None = None) -> Checkpoint:
        changes = self.changes(base, commit)
        named = changes[:_PATHS_NAMED]
        return Checkpoint(
            commit=commit,
            tree=tree or self.git("rev-parse", f"{commit}^{{tree}}"),
            stat=Diffstat(
                files=len(changes),
                added=sum(change.added or 0 for change in changes),
                removed=sum(change.removed or 0 for change in changes),
            ),
            first_paths=tuple(printable(change.path) for change in named),
            deleted_paths=tuple(printable(one.path) for one in named if one.after.mode == ABSENT),
            adds_tests=any(change.added and TESTS.match_file(change.path) for change in changes),
            protected_paths=tuple(printable(c.path) for c in changes if _is_protected(c))[:20],
        )

    def naming(self, commit: str, words: Iterable[str]) -> list[str]:
        """The text files that hold any of these words."""
        search = ("grep", "-z", "-l", "-I", "-F", "-f", "-", commit)
        found = self.git.maybe(*search, stdin="\n".join(words)) or ""
        return [name.partition(":")[2] for name in found.split("\0")[:-1]]

    def store(self, content: bytes, mode: str) -> TreeEntry:
        blob = self.git.raw("hash-object", "-w", "--stdin", stdin=content)
        return TreeEntry(mode, blob.decode().strip())

    def content(self, entry: TreeEntry) -> bytes:
        """Nothing for a file that is not there, and for a submodule."""
        return b"" if entry.mode in (ABSENT, GITLINK) else self.blob(entry)

    def attribute_lines(self, commit: str, holding: str) -> str:
        search = ("grep", "-h", f"^[^#]*{holding}", commit, "--", ":(glob)**/.gitattributes")
        return self.remote.at(self.path).maybe(*search) or ""

    def fetch_large_files(self, commit: str, pool: Path | None = None) -> None:
        if not self.attribute_lines(commit, "filter=lfs"):
            return
        if self.remote.maybe("lfs", "version") is None:
            raise GitError("The repository uses Git LFS. Install git-lfs on this machine.")
        own = self.path / "lfs/objects"
        shared = {oid: pool / oid for oid in self.large_files(commit)} if pool else {}
        for oid in (oid for oid in shared if shared[oid].exists()):
            add_link(shared[oid], own / oid[:2] / oid[2:4] / oid)
        self.remote.at(self.path)("lfs", "fetch", "origin", commit)
        for file in (file for file in own.glob("*/*/*") if file.name in shared):
            add_link(file, shared[file.name])
        # A fixed address, so that an agent's .lfsconfig cannot send Treadle anywhere.
        self._configure(f"{LFS_FILTER}[lfs]\n\turl = {self.path.as_uri()}\n")

    def large_files(self, commit: str) -> set[str]:
        """The LFS objects that it points to."""
        listed = self.git("lfs", "ls-files", "--long", commit)
        return set(re.findall(r"^[0-9a-f]{64}", listed, re.MULTILINE))

    def _configure(self, settings: str) -> None:
        with (self.path / "config").open("a") as config:
            config.write(settings)


def _is_protected(change: Change) -> bool:
    if STEERING.match_file(change.path) or GOVERNING.match_file(change.path):
        return True
    return TESTS.match_file(change.path) and not (change.is_new or change.only_adds_lines)


def _change(details: str, counts: str) -> Change:
    old_mode, new_mode, old_blob, new_blob, _ = details.removeprefix(":").split()
    added, removed, path = counts.split("\t", 2)
    lines = (None, None) if added == "-" else (int(added), int(removed))
    return Change(path, TreeEntry(old_mode, old_blob), TreeEntry(new_mode, new_blob), *lines)
