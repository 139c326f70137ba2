"""A repository's history as git packs, which its loops share through hard links.

A loop gets a pack only if its own branches reach all that is in it. The links are the loop's own,
so it loses nothing when the pool or the source goes.
"""

import os
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from treadle_core.files import add_link, write_whole
from treadle_core.frozen import Frozen
from treadle_core.locks import Lock
from .git import Git, GitError

# The first pack ends this far before the tip, so that it outlasts an amend or a short rebase.
_REWRITABLE_COMMITS = 20
# With more, the small ones make way for a single new one.
_MOST_PACKS = 40
_SMALL_SHARE = 0.05
_TRY_EVERY_S = 0.02
# A fetch would stop at what a partial clone lacks.
_REV_LIST = ("rev-list", "--missing=allow-any", "--stdin")


class Pack(Frozen):
    """It holds what `tips` reach, and `after` do not."""

    name: str
    tips: frozenset[str]
    after: frozenset[str]


@dataclass(frozen=True)
class PackPool:
    path: Path

    def copy_history(self, source: Git, repo: Git, trunk: str, tips: Collection[str]) -> None:
        """Give `repo` all that these commits reach. `trunk` is the one that is likely to last."""
        with self._locked(source):
            self._drop_small_packs()
            if not self._usable(source, {trunk}):
                recent = ("--first-parent", f"--max-count={_REWRITABLE_COMMITS}")
                self._fill(source, repo, {source(*_REV_LIST, *recent, trunk).split()[-1]})
            self._fill(source, repo, {trunk})
            if {*tips} != {trunk}:
                self._fill(source, repo, {*tips})

    def lend_all(self, git: Git, folder: Path) -> bool:
        """Make `folder` a repository for a clone to borrow from. False if there is nothing."""
        with self._locked(git):
            packs = _without_gaps(self._packs.values())
            for pack in packs:
                _link(pack.name, self.path, folder / "objects/pack")
        tips = sorted(_tips_of(packs))
        if tips:
            kind = "sha1" if len(tips[0]) == 40 else "sha256"
            repo = git.sealed().at(folder)
            repo("init", "--quiet", "--bare", "--template=", f"--object-format={kind}")
            (folder / "packed-refs").write_text("".join(f"{t} refs/heads/{t}\n" for t in tips))
        return bool(tips)

    def _fill(self, source: Git, repo: Git, tips: set[str]) -> None:
        usable, folder = self._usable(source, tips), repo.git_dir / "objects/pack"
        for pack in usable:
            _link(pack.name, self.path, folder)
        known = _tips_of(usable)
        wanted = _lines(tips, known)
        if not (tips - known and source(*_REV_LIST, "-1", stdin=wanted)):
            return
        with tempfile.TemporaryFile(dir=repo.git_dir, buffering=0) as asked:
            asked.write(wanted.encode())
            with source.piped(*_REV_LIST, "--objects", stdin=asked, folder=repo.git_dir) as listed:
                name = source.send_objects(listed, repo)
        _link(name, folder, self.path)
        pack = Pack(name=name, tips=frozenset(tips - known), after=frozenset(known))
        write_whole(self.path / f"{time.time_ns()}.json", pack.model_dump_json(), durably=True)

    def _usable(self, source: Git, tips: set[str]) -> list[Pack]:
        packs, reached = [*self._packs.values()], {*tips}
        if others := _tips_of(packs) - tips:
            # It counts only for what comes after it.
            listing = ("rev-list", "--ignore-missing", *_REV_LIST[1:])
            reached |= {*source(*listing, "--no-walk", stdin=_lines(others, ())).split()}
            reached -= {*source(*listing, stdin=_lines(others, tips)).split()}
        return _without_gaps(pack for pack in packs if pack.tips <= reached)

    def _drop_small_packs(self) -> None:
        packs = self._packs
        if len(packs) <= _MOST_PACKS:
            return
        sizes = [(self.path / f"{pack.name}.pack").stat().st_size for pack in packs.values()]
        large = (place for place, size in enumerate(sizes) if size > sum(sizes) * _SMALL_SHARE)
        for record, pack in [*packs.items()][max(large, default=0) + 1 :]:
            for file in (record, *self.path.glob(f"{pack.name}.*")):
                file.unlink()

    @property
    def _packs(self) -> dict[Path, Pack]:
        """By their records, the oldest first."""
        records = sorted(self.path.glob("*.json"))
        packs = {record: Pack.model_validate_json(record.read_bytes()) for record in records}
        return {r: pack for r, pack in packs.items() if (self.path / f"{pack.name}.idx").exists()}

    @contextmanager
    def _locked(self, git: Git) -> Iterator[None]:
        """So that loops which start together copy the history once."""
        self.path.mkdir(parents=True, exist_ok=True)
        while not (lock := Lock.take(self.path / "lock")):
            if git.is_called_off():
                raise GitError("It was ended while another loop was copying the repository.")
            time.sleep(_TRY_EVERY_S)
        with lock:
            os.utime(lock.fd)
            yield


def _without_gaps(packs: Iterable[Pack]) -> list[Pack]:
    """Those whose earlier history is among them too."""
    found: list[Pack] = []
    for pack in packs:
        found += [pack] if pack.after <= _tips_of(found) else []
    return found


def _tips_of(packs: Iterable[Pack]) -> set[str]:
    return {tip for pack in packs for tip in pack.tips}


def _lines(tips: Iterable[str], known: Iterable[str]) -> str:
    return "".join([*(f"{tip}\n" for tip in tips), *(f"^{tip}\n" for tip in known)])


def _link(name: str, source: Path, target: Path) -> None:
    for file in (f"{name}.pack", f"{name}.idx"):
        add_link(source / file, target / file)
