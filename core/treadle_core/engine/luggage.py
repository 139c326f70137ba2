"""Carries a loop's commits and files through a shared database, to whichever machine needs them.

With SQLite there is one machine, and every method here does nothing.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from treadle_core.config.home import Home
from treadle_core.locks import Lock
from treadle_core.loop.model import Loop
from treadle_core.loop.race.field import root_id
from treadle_core.store.database import Database
from treadle_core.store.parcels import Parcels
from treadle_core.store.reader import Reader
from treadle_core.workspace.bundles import bundle, own_large_files, unbundle
from treadle_core.workspace.git import Git, GitError
from treadle_core.workspace.places import Workspace, remove, write_whole
from treadle_core.workspace.submodules import fetch_submodules
from treadle_core.workspace.vault import Vault

MAX_PARCEL_BYTES = 250_000_000
MAX_LOG_BYTES = 1_000_000

_ORIGIN, _BUNDLES, _LARGE_FILES = "origin", "bundles/", "vault.git/lfs/"


@dataclass(frozen=True)
class Luggage:
    database: Database
    home: Home
    git: Git

    def send_commits(self, loop: Loop, commits: Iterable[str]) -> None:
        """Each as a bundle of what the earlier ones lack."""
        owner, vault = root_id(loop.id), self._vault(loop)
        with self._holding(owner) as parcels:
            origin, sent = vault.origin_file.read_text(), _tips(parcels, owner)
            parcels.put(owner, _ORIGIN, origin.encode())
            known = [tip for tip in sent if _marker(vault, tip).exists()]
            known += [origin] if loop.spec.project else []
            for commit in dict.fromkeys(commits):
                if commit not in known and (content := bundle(vault, commit, known)):
                    _put(parcels, owner, f"{_BUNDLES}{commit}", content)
                    write_whole(_marker(vault, commit), "")
                    known.append(commit)
        shared = Workspace.at(self.home, owner)
        attached = shared.attachments.glob("*")
        self.send_files(owner, [shared.instructions, *attached, *own_large_files(vault)])

    def fetch_commits(self, loop: Loop) -> None:
        """Have this machine's vault hold all of the loop's commits, cloning it if need be."""
        if not self.database.is_shared or loop.baseline is None:
            return
        owner, vault = root_id(loop.id), self._vault(loop)
        with self._holding(owner) as parcels:
            is_new = not vault.origin_file.exists()
            origin = self._clone(loop, vault, parcels) if is_new else None
            for tip in _tips(parcels, owner):
                if not _marker(vault, tip).exists():
                    unbundle(vault, parcels.get(owner, f"{_BUNDLES}{tip}") or b"")
                    write_whole(_marker(vault, tip), "")
            if origin and loop.spec.project:
                fetch_submodules(vault, loop.baseline.start.commit, loop.spec.project.repo)
            if origin:
                # Last, because it is what marks the vault as whole.
                write_whole(vault.origin_file, origin)
        self.fetch_files(owner, "instructions.md", _LARGE_FILES)

    def send_files(self, owner: str, paths: Iterable[Path]) -> None:
        if not self.database.is_shared:
            return
        top = Workspace.at(self.home, owner).path
        with self.database.reading() as connection:
            parcels = Parcels(connection)
            sent = set(parcels.names(owner))
            for path in filter(Path.is_file, paths):
                if (name := str(path.relative_to(top))) not in sent:
                    content = path.read_bytes()
                    is_a_log = name.startswith("jobs/")
                    _put(parcels, owner, name, content[-MAX_LOG_BYTES:] if is_a_log else content)

    def fetch_files(self, owner: str, *starts: str) -> None:
        """Those whose paths in the workspace start so, and that are not here yet."""
        if not self.database.is_shared:
            return
        top = Workspace.at(self.home, owner).path
        with self.database.reading() as connection:
            parcels = Parcels(connection)
            for name in parcels.names(owner):
                if name.startswith(starts) and not (top / name).exists():
                    write_whole(top / name, parcels.get(owner, name) or b"")

    def _clone(self, loop: Loop, vault: Vault, parcels: Parcels) -> str:
        origin = (parcels.get(root_id(loop.id), _ORIGIN) or b"").decode()
        if not origin:
            raise GitError("The database has none of this loop's commits.")
        remove(vault.path)
        vault.path.parent.mkdir(parents=True, exist_ok=True)
        if loop.spec.project is None:
            vault.create_empty()
            return origin
        holder = None
        if loop.parent and not loop.lane:
            # A child may have begun on a base that only its parent has.
            with self.database.reading() as connection:
                parent = Reader(connection).loop(loop.parent)
            self.fetch_commits(parent)
            holder = self._vault(parent).path
        return vault.clone(loop.spec.project.repo, origin, holder)

    def _vault(self, loop: Loop) -> Vault:
        return Vault(Workspace.at(self.home, loop.id).vault, self.git)

    @contextmanager
    def _holding(self, owner: str) -> Iterator[Parcels]:
        """The attempts of a race share a vault, and may all want it at once."""
        with (
            Lock.wait_for(self.home.locks / f"{owner}.vault"),
            self.database.reading() as connection,
        ):
            yield Parcels(connection)


def _put(parcels: Parcels, owner: str, name: str, content: bytes) -> None:
    if len(content) > MAX_PARCEL_BYTES:
        raise GitError(
            f"It has {len(content) // 10**6:,} MB of new data, and the database takes "
            f"{MAX_PARCEL_BYTES // 10**6} MB at a time. Have git ignore large files."
        )
    parcels.put(owner, name, content)


def _tips(parcels: Parcels, owner: str) -> list[str]:
    return [name.removeprefix(_BUNDLES) for name in parcels.names(owner, _BUNDLES)]


def _marker(vault: Vault, tip: str) -> Path:
    """It is there if this vault has that bundle's commits."""
    return vault.path / "bundles" / tip
