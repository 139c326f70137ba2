"""Submodules are filled in at their pinned versions, and may not be edited."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from treadle_core.files import is_inside
from .agent_git_dir import write_git_dir
from .checkpoint_repo import GITLINK, CheckpointRepo
from .git import Git, GitError
from .layout import CheckoutDirs
from .listing import differences
from .path_patterns import LITTER, NOT_IGNORED


@dataclass(frozen=True)
class Submodule:
    path: str
    commit: str

    def checkpoints(self, parent: CheckpointRepo) -> CheckpointRepo:
        return CheckpointRepo(parent.path / "modules" / self._name, parent.remote)

    def fill(self, parent: CheckpointRepo, dirs: CheckoutDirs) -> None:
        folder = dirs.work / self.path
        if is_inside(dirs.work, self.path) and not any(
            map(Path.is_file, (folder, *folder.parents))
        ):
            folder.mkdir(parents=True, exist_ok=True)
            self._index(dirs).unlink(missing_ok=True)
            git = self._git(parent, dirs).with_index(self._index(dirs))
            git("read-tree", "-u", "--reset", self.commit)

    def lend_git(self, parent: CheckpointRepo, dirs: CheckoutDirs) -> None:
        if not self.is_missing(dirs):
            folder = dirs.work / self.path
            write_git_dir(folder, self.checkpoints(parent), self._index(dirs), self.commit, LITTER)

    def is_missing(self, dirs: CheckoutDirs) -> bool:
        folder = dirs.work / self.path
        return not is_inside(dirs.work, self.path) or not folder.is_dir()

    def edits(
        self, parent: CheckpointRepo, dirs: CheckoutDirs, excludes: Sequence[str] = NOT_IGNORED
    ) -> dict[str, bool]:
        """Paths from the root of the checkout that differ from the pin, and which are new."""
        if self.is_missing(dirs):
            return {self.path: False}
        found = differences(self._git(parent, dirs), self._index(dirs), excludes)
        return {f"{self.path}/{path}": is_new for path, is_new in found.items()}

    @property
    def _name(self) -> str:
        return hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]

    def _index(self, dirs: CheckoutDirs) -> Path:
        return dirs.records / f"index-{self._name}"

    def _git(self, parent: CheckpointRepo, dirs: CheckoutDirs) -> Git:
        return self.checkpoints(parent).git.with_work_tree(dirs.work / self.path, dirs.remove_pipes)


def fetch_submodules(checkpoints: CheckpointRepo, commit: str, source: str, pools: Path) -> None:
    found = [
        [module.path, module.commit]
        for module in _fetch(checkpoints, checkpoints, commit, source, pools, "")
    ]
    (checkpoints.path / "submodules.json").write_text(json.dumps(found))


def submodules_of(checkpoints: CheckpointRepo) -> list[Submodule]:
    """Outer ones first."""
    record = checkpoints.path / "submodules.json"
    return [Submodule(*pair) for pair in json.loads(record.read_text())] if record.exists() else []


def _fetch(
    top: CheckpointRepo,
    checkpoints: CheckpointRepo,
    commit: str,
    source: str,
    pools: Path,
    prefix: str,
) -> Iterator[Submodule]:
    urls = _urls(checkpoints, commit)
    for path, entry in checkpoints.entries(commit).items() if urls else ():
        if entry.mode != GITLINK or path not in urls:
            continue
        module = Submodule(prefix + path, entry.blob)
        address = _address(checkpoints, source, path, urls[path])
        (own := module.checkpoints(top)).clone(address, module.commit, pools)
        yield module
        yield from _fetch(top, own, module.commit, address, pools, f"{module.path}/")


def _urls(checkpoints: CheckpointRepo, commit: str) -> dict[str, str]:
    listing = checkpoints.git.maybe("config", "-z", "--list", f"--blob={commit}:.gitmodules") or ""
    keys = dict(item.partition("\n")[::2] for item in listing.split("\0"))
    names = [key.removesuffix(".path") for key in keys if key.endswith(".path")]
    wanted = [name for name in names if keys.get(f"{name}.update") != "none"]
    return {keys[f"{name}.path"]: keys[f"{name}.url"] for name in wanted if f"{name}.url" in keys}


def _address(checkpoints: CheckpointRepo, source: str, path: str, url: str) -> str:
    is_folder = source.startswith("/")
    if is_folder and Path(source, path, ".git").exists():
        return str(Path(source, path))
    if url.startswith(("./", "../")):
        origin = ("-C", source, "remote", "get-url", "origin")
        url = _resolve(url, (is_folder and checkpoints.remote.maybe(*origin)) or source)
    # Or whoever can push to the repository could hand the agent any other on this machine.
    if _is_remote(source) and not _is_remote(url):
        raise GitError(f"The submodule {path} of a remote repository names a local one: {url}")
    return url


def _resolve(relative: str, upstream: str) -> str:
    host = re.match(r"\w[\w+]*://[^/]*|[^/]*:|", upstream)
    assert host
    return host[0] + posixpath.normpath(posixpath.join(upstream[host.end() :], relative))


def _is_remote(address: str) -> bool:
    return re.match(r"(?!file:)[^/:]+:", address) is not None
