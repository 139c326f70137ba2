"""Carries a loop's commits and files through a shared database, to whichever machine needs them.

With SQLite there is one machine, and nothing is carried.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from treadle_core.config.home import Home
from treadle_core.files import remove, write_whole
from treadle_core.locks import Lock
from treadle_core.loop.evidence import Baseline
from treadle_core.loop.model import Loop
from treadle_core.loop.race.field import root_id
from treadle_core.store.database import Database
from treadle_core.store.parcels import Parcels
from treadle_core.workspace.bundles import bundle, new_large_files, unbundle
from treadle_core.workspace.git import Git, GitError
from treadle_core.workspace.places import Workspace
from treadle_core.workspace.submodules import fetch_submodules
from treadle_core.workspace.vault import Vault

MAX_PARCEL_BYTES = 250_000_000
MAX_LOG_BYTES = 1_000_000

IGNORED_FILES = "ignored-files/"
_LOGS = "jobs/"


@dataclass(frozen=True)
class Luggage:
    database: Database
    home: Home
    git: Git

    def send_commits(self, loop: Loop, commits: Iterable[str]) -> None:
        """Each as a bundle of what the anchor and the earlier ones lack."""
        owner, vault = root_id(loop.id), self.vault_of(loop)
        with self._vault_lock(owner):
            anchor = vault.anchor_file.read_text()
            known = [tip for tip in self._tips(owner, anchor) if _marker(vault, tip).exists()]
            known += [anchor] if anchor else []
            for commit in dict.fromkeys(commits):
                if commit not in known and (content := bundle(vault, commit, known)):
                    self.send_files(owner, new_large_files(vault, anchor, commit))
                    self._put(owner, _bundle_name(anchor, commit), content)
                    write_whole(_marker(vault, commit), "")
                    known.append(commit)
        shared = Workspace.at(self.home, owner)
        self.send_files(owner, [shared.instructions, *shared.attachments.glob("*")])

    def fetch_commits(self, loop: Loop) -> None:
        """Have this machine's vault hold all of the loop's commits, cloning it if need be."""
        if not self.database.is_shared or loop.baseline is None:
            return
        owner, vault, anchor = root_id(loop.id), self.vault_of(loop), loop.baseline.anchor
        with self._vault_lock(owner):
            if vault.anchor_file.exists() and vault.anchor_file.read_text() == anchor:
                self._catch_up(owner, vault, anchor)
            else:
                self._rebuild(loop, loop.baseline, vault)

    def send_files(self, owner: str, paths: Iterable[Path]) -> None:
        if not self.database.is_shared:
            return
        top, sent = Workspace.at(self.home, owner).path, set(Parcels(self.database, owner).names())
        for path in filter(Path.is_file, paths):
            if (name := str(path.relative_to(top))) not in sent:
                content = path.read_bytes()
                self._put(
                    owner, name, content[-MAX_LOG_BYTES:] if name.startswith(_LOGS) else content
                )

    def fetch_files(self, owner: str, *starts: str) -> None:
        """Those whose paths in the workspace start so, and that are not here yet."""
        if not self.database.is_shared:
            return
        top, parcels = Workspace.at(self.home, owner).path, Parcels(self.database, owner)
        for name in parcels.names():
            if name.startswith(starts) and not (top / name).exists():
                write_whole(top / name, parcels.get(name))

    def replace_ignored_files(self, owner: str) -> None:
        Parcels(self.database, owner).drop(IGNORED_FILES)
        self.send_files(owner, Workspace.at(self.home, owner).ignored_files.rglob("*"))

    def drop_logs(self, owner: str) -> None:
        if self.database.is_shared:
            Parcels(self.database, owner).drop(_LOGS)

    def vault_of(self, loop: Loop) -> Vault:
        return Vault(Workspace.at(self.home, loop.id).vault, self.git)

    def _rebuild(self, loop: Loop, baseline: Baseline, vault: Vault) -> None:
        """Whatever is here is from a start that failed, or that another worker made again."""
        owner, project, base = root_id(loop.id), loop.spec.project, baseline.start.commit
        remove(vault.path)
        remove(Workspace.at(self.home, owner).instructions)
        vault.path.parent.mkdir(parents=True, exist_ok=True)
        if project:
            vault.clone(project.repo, baseline.anchor)
        else:
            vault.create_empty()
        self._catch_up(owner, vault, baseline.anchor)
        if vault.resolve(base) is None:
            raise GitError("The database has none of this loop's commits.")
        if project:
            if not vault.uses_lfs:
                vault.fetch_large_files(base)
            fetch_submodules(vault, base, project.repo)
        write_whole(vault.anchor_file, baseline.anchor)

    def _catch_up(self, owner: str, vault: Vault, anchor: str) -> None:
        for tip in self._tips(owner, anchor):
            if not _marker(vault, tip).exists():
                unbundle(vault, Parcels(self.database, owner).get(_bundle_name(anchor, tip)))
                write_whole(_marker(vault, tip), "")
        self.fetch_files(owner, "instructions.md", "vault.git/lfs/")

    def _tips(self, owner: str, anchor: str) -> list[str]:
        start = _bundle_name(anchor, "")
        return [name.removeprefix(start) for name in Parcels(self.database, owner).names(start)]

    def _put(self, owner: str, name: str, content: bytes) -> None:
        if len(content) > MAX_PARCEL_BYTES:
            raise GitError(
                f"It has {len(content) // 10**6:,} MB of new data, and the database takes "
                f"{MAX_PARCEL_BYTES // 10**6} MB at a time. Have git ignore large files."
            )
        Parcels(self.database, owner).put(name, content)

    def _vault_lock(self, owner: str) -> Lock:
        """The attempts of a race share a vault, and may all want it at once."""
        return Lock.wait_for(self.home.locks / f"{owner}.vault")


def _bundle_name(anchor: str, tip: str) -> str:
    """A worker that was cut off may send those of a start that was never recorded."""
    return f"bundles/{anchor}..{tip}"


def _marker(vault: Vault, tip: str) -> Path:
    """It is there if this vault has that bundle's commits."""
    return vault.path / "bundles" / tip
