"""Carries a loop's commits and files through the database, to whichever machine needs them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import ColumnElement, delete, select, text

from treadle_core.config.home import Home
from treadle_core.files import remove, write_whole
from treadle_core.locks import Lock
from treadle_core.loop.evidence import Baseline
from treadle_core.loop.model import Loop, root_id
from treadle_core.store.database import Database
from treadle_core.store.tables import blobs
from treadle_core.workspace.bundles import bundle, new_large_files, unbundle
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import Git, GitError
from treadle_core.workspace.layout import Workspace
from treadle_core.workspace.submodules import fetch_submodules

_PUT = text(f"""
    INSERT INTO {blobs.name} (owner, name, content) VALUES (:owner, :name, :content)
    ON CONFLICT DO NOTHING
""")

MAX_BLOB_BYTES = 250_000_000
MAX_LOG_BYTES = 1_000_000

IGNORED_FILES = "ignored-files/"
_LOGS = "jobs/"


@dataclass(frozen=True)
class BlobStore:
    """A loop's files in the database. A blob never changes.

    Each call borrows a connection of its own, so that none is held while git works.
    """

    database: Database
    owner: str

    def put(self, name: str, content: bytes) -> None:
        with self.database.reading() as connection:
            connection.execute(_PUT, {"owner": self.owner, "name": name, "content": content})

    def names(self, start: str = "") -> list[str]:
        """In the order in which they came."""
        found = select(blobs.c.name).where(self._starting(start)).order_by(blobs.c.id)
        with self.database.reading() as connection:
            return list(connection.scalars(found))

    def get(self, name: str) -> bytes:
        """Empty if it has been dropped."""
        named = (blobs.c.owner == self.owner, blobs.c.name == name)
        with self.database.reading() as connection:
            return connection.scalar(select(blobs.c.content).where(*named)) or b""

    def drop(self, start: str) -> None:
        with self.database.reading() as connection:
            connection.execute(delete(blobs).where(self._starting(start)))

    def _starting(self, start: str) -> ColumnElement[bool]:
        return (blobs.c.owner == self.owner) & blobs.c.name.startswith(start, autoescape=True)


@dataclass(frozen=True)
class WorkspaceSync:
    database: Database
    home: Home
    git: Git

    def send_commits(self, loop: Loop, commits: Iterable[str]) -> None:
        """Each as a bundle of what the anchor and the earlier ones lack."""
        owner, checkpoints = root_id(loop.id), self.checkpoints_of(loop)
        with self._checkpoints_lock(owner):
            anchor = checkpoints.anchor_file.read_text()
            known = [tip for tip in self._tips(owner, anchor) if _marker(checkpoints, tip).exists()]
            known += [anchor] if anchor else []
            for commit in dict.fromkeys(commits):
                if commit not in known and (content := bundle(checkpoints, commit, known)):
                    self.send_files(owner, new_large_files(checkpoints, anchor, commit))
                    self._put(owner, _bundle_name(anchor, commit), content)
                    write_whole(_marker(checkpoints, commit), "")
                    known.append(commit)
        self.send_files(owner, Workspace.at(self.home, owner).attachments.glob("*"))

    def fetch_commits(self, loop: Loop) -> None:
        """Have this machine's repo hold all of the loop's commits, cloning it if need be."""
        if loop.baseline is None:
            return
        owner, checkpoints = root_id(loop.id), self.checkpoints_of(loop)
        anchor = loop.baseline.anchor
        with self._checkpoints_lock(owner):
            if checkpoints.anchor_file.exists() and checkpoints.anchor_file.read_text() == anchor:
                self._catch_up(owner, checkpoints, anchor)
            else:
                self._rebuild(loop, loop.baseline, checkpoints)

    def send_files(self, owner: str, paths: Iterable[Path]) -> None:
        top, sent = Workspace.at(self.home, owner).path, set(self._blobs(owner).names())
        for path in filter(Path.is_file, paths):
            if (name := str(path.relative_to(top))) not in sent:
                content = path.read_bytes()
                kept = content[-MAX_LOG_BYTES:] if name.startswith(_LOGS) else content
                self._put(owner, name, kept)

    def fetch_files(self, owner: str, *starts: str) -> None:
        """Those whose paths in the workspace start so, and that are not here yet."""
        top, stored = Workspace.at(self.home, owner).path, self._blobs(owner)
        for name in stored.names():
            if name.startswith(starts) and not (top / name).exists():
                write_whole(top / name, stored.get(name))

    def replace_ignored_files(self, owner: str) -> None:
        self._blobs(owner).drop(IGNORED_FILES)
        self.send_files(owner, Workspace.at(self.home, owner).ignored_files.rglob("*"))

    def drop_logs(self, owner: str) -> None:
        self._blobs(owner).drop(_LOGS)

    def checkpoints_of(self, loop: Loop) -> CheckpointRepo:
        return CheckpointRepo(Workspace.at(self.home, loop.id).checkpoints, self.git)

    def _rebuild(self, loop: Loop, baseline: Baseline, checkpoints: CheckpointRepo) -> None:
        """Whatever is here is from a start that failed, or that another worker made again."""
        owner, project, base = root_id(loop.id), loop.spec.project, baseline.start.commit
        remove(checkpoints.path)
        checkpoints.path.parent.mkdir(parents=True, exist_ok=True)
        if project:
            checkpoints.clone(project.repo, baseline.anchor, self.home.histories)
        else:
            checkpoints.create_empty()
        self._catch_up(owner, checkpoints, baseline.anchor)
        if checkpoints.resolve(base) is None:
            raise GitError("The database has none of this loop's commits.")
        if project:
            if not checkpoints.uses_lfs:
                checkpoints.fetch_large_files(base)
            fetch_submodules(checkpoints, base, project.repo, self.home.histories)
        write_whole(checkpoints.anchor_file, baseline.anchor)

    def _catch_up(self, owner: str, checkpoints: CheckpointRepo, anchor: str) -> None:
        for tip in self._tips(owner, anchor):
            if not _marker(checkpoints, tip).exists():
                unbundle(checkpoints, self._blobs(owner).get(_bundle_name(anchor, tip)))
                write_whole(_marker(checkpoints, tip), "")
        self.fetch_files(owner, "vault.git/lfs/")

    def _blobs(self, owner: str) -> BlobStore:
        return BlobStore(self.database, owner)

    def _tips(self, owner: str, anchor: str) -> list[str]:
        start = _bundle_name(anchor, "")
        return [name.removeprefix(start) for name in self._blobs(owner).names(start)]

    def _put(self, owner: str, name: str, content: bytes) -> None:
        if len(content) > MAX_BLOB_BYTES:
            raise GitError(
                f"It has {len(content) // 10**6:,} MB of new data, and the database takes "
                f"{MAX_BLOB_BYTES // 10**6} MB at a time. Have git ignore large files."
            )
        self._blobs(owner).put(name, content)

    def _checkpoints_lock(self, owner: str) -> Lock:
        """The attempts of a race share a checkpoint repo, and may all want it at once."""
        return Lock.wait_for(self.home.locks / f"{owner}.vault")


def _bundle_name(anchor: str, tip: str) -> str:
    """A worker that was cut off may send those of a start that was never recorded."""
    return f"bundles/{anchor}..{tip}"


def _marker(checkpoints: CheckpointRepo, tip: str) -> Path:
    """It is there if this checkpoint repo has that bundle's commits."""
    return checkpoints.path / "bundles" / tip
