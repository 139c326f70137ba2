"""Submodules are filled in as plain files at their pinned versions, and may not be edited."""

import hashlib
import json
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from treadle_core.workspace.git import Git
from treadle_core.workspace.paths import UNTRACKED
from treadle_core.workspace.places import Site, is_inside
from treadle_core.workspace.vault import GITLINK, Vault


@dataclass(frozen=True)
class Submodule:
    path: str
    commit: str

    def vault(self, parent: Vault) -> Vault:
        return Vault(parent.path / "modules" / self._name, parent.remote)

    def fill(self, parent: Vault, site: Site) -> None:
        if is_inside(site.work, self.path):
            (site.work / self.path).mkdir(parents=True, exist_ok=True)
            self._git(parent, site)("read-tree", "-u", "--reset", self.commit)

    def edits(self, parent: Vault, site: Site) -> list[str]:
        """Paths from the root of the checkout that differ from the pinned version."""
        if not is_inside(site.work, self.path) or not (site.work / self.path).is_dir():
            return [self.path]
        edited = self._git(parent, site).fields("ls-files", "-z", "--modified", *UNTRACKED)
        return [f"{self.path}/{path}" for path in edited]

    @property
    def _name(self) -> str:
        return hashlib.sha256(self.path.encode(errors="replace")).hexdigest()[:16]

    def _git(self, parent: Vault, site: Site) -> Git:
        git = self.vault(parent).git.with_index(site.records / f"index-{self._name}")
        return git.with_work_tree(site.work / self.path)


def fetch_submodules(vault: Vault, commit: str, source: str) -> None:
    found = [[module.path, module.commit] for module in _fetch(vault, vault, commit, source, "")]
    (vault.path / "submodules.json").write_text(json.dumps(found))


def submodules_of(vault: Vault) -> list[Submodule]:
    """Outer ones first."""
    record = vault.path / "submodules.json"
    return [Submodule(*pair) for pair in json.loads(record.read_text())] if record.exists() else []


def _fetch(top: Vault, vault: Vault, commit: str, source: str, prefix: str) -> Iterator[Submodule]:
    urls = _urls(vault, commit)
    for path, entry in vault.entries(commit).items() if urls else ():
        if entry.mode != GITLINK or path not in urls:
            continue
        module = Submodule(prefix + path, entry.blob)
        address = _address(vault, source, path, urls[path])
        module.vault(top).clone(address, module.commit)
        yield module
        yield from _fetch(top, module.vault(top), module.commit, address, f"{module.path}/")


def _urls(vault: Vault, commit: str) -> dict[str, str]:
    listing = vault.git.maybe("config", "-z", "--list", f"--blob={commit}:.gitmodules") or ""
    keys = dict(item.partition("\n")[::2] for item in listing.split("\0"))
    names = [key.removesuffix(".path") for key in keys if key.endswith(".path")]
    return {keys[f"{name}.path"]: keys[f"{name}.url"] for name in names if f"{name}.url" in keys}


def _address(vault: Vault, source: str, path: str, url: str) -> str:
    is_local = source.startswith("/")
    if is_local and Path(source, path, ".git").exists():
        return str(Path(source, path))
    if not url.startswith(("./", "../")):
        return url
    upstream = vault.remote.maybe("-C", source, "remote", "get-url", "origin") if is_local else None
    host, separator, folder = (upstream or source).rpartition(":")
    return host + separator + posixpath.normpath(posixpath.join(folder, url))
