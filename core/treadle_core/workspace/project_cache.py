"""What a project's loops leave for those to come: packages, results, and a checkout that is ready.

Only code that no agent has touched fills it, and no sandbox sees it: each gets a copy.
"""

import secrets
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from pydantic import ValidationError

from treadle_core.config.home import Home
from treadle_core.files import Inside, is_inside, name_for, remove, write_whole
from treadle_core.frozen import Frozen
from treadle_core.locks import Lock
from treadle_core.loop.spec import Project
from .checkpoint_repo import CheckpointRepo
from .layout import CheckoutDirs

# What a test depends on may change with no commit, as the date and a service do.
KEPT_FOR_S = 24 * 3600
# In a home folder.
NODE_CACHES = (
    *(".npm/_cacache", ".local/share/pnpm/store", ".yarn/berry/cache", ".bun/install/cache"),
)
# The rest of `.cache` may hold what the base's own code has worked out, which a change must redo.
_TOOLS = (
    *("uv", "pip", "pipenv", "pdm", "pypoetry/cache", "pypoetry/artifacts", "pyright-python"),
    *("yarn", "pnpm", "node", "node-gyp", "deno/npm", "deno/remote", "prisma", "electron"),
    *("ms-playwright", "puppeteer", "Cypress", "selenium", "mongodb-binaries"),
    *("go-build", "ccache", "sccache", "zig/p", "bazelisk", "coursier", "composer"),
    *("huggingface/hub", "torch/hub"),
)
_PACKAGE_CACHES = (
    *(f".cache/{tool}" for tool in _TOOLS),
    *NODE_CACHES,
    *(".cargo/registry", ".cargo/git", "go/pkg/mod", ".m2/repository", ".m2/wrapper"),
    *(".gradle/caches", ".gradle/wrapper", ".nuget/packages", ".ccache"),
)
# These know the folder that they were made in.
_ENVIRONMENTS = ".cache/uv/environments-v2"
# Not the finished programs, which a check might run without building them.
_CARGO_PARTS = (
    *(".rustc_info.json", "CACHEDIR.TAG"),
    *(f"{p}/{part}" for p in ("debug", "release") for part in ("deps", "build", ".fingerprint")),
)
GO_BUILDS = ".cache/go-build"
_FILLING = "filling.json"

Fact = TypeVar("Fact", bound=Frozen)


class _Filling(Frozen):
    """The packages may hold builds of this commit's code, and what these grants let set-up read."""

    commit: str
    grants: frozenset[str]
    # The same for as long as each filling has built on the last.
    series: str


@dataclass(frozen=True)
class ProjectCache:
    path: Path
    # The paths and the names of the variables that this loop's programs may read.
    grants: frozenset[str] = frozenset()

    lock = Inside("lock")
    _packages = Inside("packages")
    _filling = Inside(f"packages/{_FILLING}")
    _facts = Inside("facts")
    _spare = Inside("spare")
    # It is deleted whenever the cache grows.
    size_record = Inside("size")

    @classmethod
    def of(cls, home: Home, project: Project | None, grants: Iterable[str] = ()) -> Self:
        """That of no project stays empty."""
        name = name_for(project.scope, project.repo) if project else "none"
        return cls(home.project_caches / name, frozenset(grants))

    def recall(self, key: str, kind: type[Fact]) -> Fact | None:
        with suppress(OSError, ValidationError):
            if _is_recent(file := self._facts / key):
                return kind.model_validate_json(file.read_bytes())
        return None

    def remember(self, key: str, fact: Frozen) -> None:
        with suppress(OSError):
            write_whole(self._facts / key, fact.model_dump_json())
            for file in self._facts.iterdir():
                if not _is_recent(file):
                    file.unlink()

    def forget(self, key: str) -> None:
        (self._facts / key).unlink(missing_ok=True)

    def copy_packages_to(self, dirs: CheckoutDirs, repo: CheckpointRepo) -> list[str]:
        """Returns the build folders that the checkout has gained.

        Call it before the files are checked out, so that Cargo finds them newer than any build.
        """
        kept, home = CheckoutDirs(self._packages), dirs.home
        with self._locked(shared=True):
            if self._series_for(repo) is None:
                return []
            builds = _cargo_folders(kept.work)
            if not _copy_caches(kept, dirs):
                dirs.renew()
                return []
        if is_inside(home, GO_BUILDS) and (home / GO_BUILDS).is_dir():
            # What `go clean -testcache` does. Go would pass a test for having passed on the base.
            write_whole(home / GO_BUILDS / "testexpire.txt", f"{time.time_ns()}\n")
        return builds

    def has_packages_for(self, needs: str, repo: CheckpointRepo) -> bool:
        series = self._series_for(repo)
        return series is not None and self.recall(name_for(series, needs), Frozen) is not None

    def keep_packages_of(
        self, dirs: CheckoutDirs, needs: str, repo: CheckpointRepo, commit: str
    ) -> None:
        draft = self.path / f"tmp-{secrets.token_hex(4)}"
        kept = CheckoutDirs(draft)
        kept.home.mkdir(parents=True)
        if _copy_caches(dirs, kept):
            if is_inside(kept.home, _ENVIRONMENTS):
                remove(kept.home / _ENVIRONMENTS)
            series = self._series_for(repo) or draft.name
            filling = _Filling(commit=commit, grants=self.grants, series=series)
            write_whole(draft / _FILLING, filling.model_dump_json())
            self._replace(self._packages, draft)
            if not self.has_packages_for(needs, repo):
                self.remember(name_for(series, needs), Frozen())
        remove(draft)

    def _series_for(self, repo: CheckpointRepo) -> str | None:
        """None if that repo may not see all that they came from."""
        with suppress(OSError, ValidationError):
            filling = _Filling.model_validate_json(self._filling.read_bytes())
            if filling.grants <= self.grants and repo.resolve(filling.commit):
                return filling.series
        return None

    def has_spare(self, key: str) -> bool:
        return (self._spare / key).exists() and _is_recent(self._spare / key)

    def keep_spare(self, key: str, dirs: CheckoutDirs) -> None:
        """It takes the place of any other."""
        draft = self.path / f"tmp-{secrets.token_hex(4)}"
        dirs.move_to(CheckoutDirs(draft / key))
        self._replace(self._spare, draft)

    def take_spare(self, key: str, dirs: CheckoutDirs) -> bool:
        with self._locked(shared=False):
            if has_one := self.has_spare(key):
                try:
                    CheckoutDirs(self._spare / key).move_to(dirs)
                finally:
                    remove(self._spare)
        return has_one

    def _replace(self, folder: Path, draft: Path) -> None:
        old = draft.with_suffix(".old")
        with self._locked(shared=False), suppress(OSError):
            with suppress(FileNotFoundError):
                folder.rename(old)
            draft.rename(folder)
            self.size_record.unlink(missing_ok=True)
        remove(old)

    def _locked(self, *, shared: bool) -> Lock:
        self.path.mkdir(parents=True, exist_ok=True)
        # It says when the cache was last used.
        self.lock.touch()
        return Lock.wait_for(self.lock, shared=shared)


def _is_recent(path: Path) -> bool:
    return time.time() - path.stat().st_mtime < KEPT_FOR_S


def _cargo_folders(work: Path) -> list[str]:
    marks = (mark for above in ("", "*/") for mark in work.glob(f"{above}target/.rustc_info.json"))
    return [str(mark.parent.relative_to(work)) for mark in marks]


def _copy_caches(source: CheckoutDirs, target: CheckoutDirs) -> bool:
    builds = [f"{top}/{part}" for top in _cargo_folders(source.work) for part in _CARGO_PARTS]
    has_packages = _copy(source.home, _PACKAGE_CACHES, target.home)
    return has_packages and _copy(source.work, builds, target.work)


def _copy(source: Path, names: Iterable[str], target: Path) -> bool:
    """False if it failed. Where the file system can, `cp` shares the files' blocks."""
    found = [name for name in names if is_inside(source, name) and (source / name).exists()]
    for name in found:
        (parent := (target / name).parent).mkdir(parents=True, exist_ok=True)
        copy = ["cp", "-a", "--", str(source / name), str(parent)]
        if subprocess.run(copy, env={}, stderr=subprocess.DEVNULL).returncode:
            return False
    return True
