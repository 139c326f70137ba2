"""Fetches and pushes commits and LFS objects between a loop's checkpoint repo and its remote."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from treadle_core.text import tail
from treadle_core.workspace.checkpoint_repo import CheckpointRepo
from treadle_core.workspace.git import FETCH_AND_NO_MORE, Git, GitError
from .model import ForeignCommits, ForgeError, NothingPushed, ShipTarget, TransientError
from .protocol import Forge

_NO_HOOKS = ("-c", f"core.hooksPath={os.devnull}")
_GIVE_UP_ON_SILENCE = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": "120"}
_TRANSIENT = re.compile(
    r"could not resolve host|failed to connect|couldn't connect|network is unreachable|timed out"
    r"|connection (refused|reset|closed)|empty reply|early eof|too slow|did not run to its end"
    r"|(returned error:|HTTP) (408|429|5\d\d)|internal server error|recv failure|curl (18|56|92)",
    re.IGNORECASE,
)


def reaching(git: Git, forge: Forge | None = None, repository: str | None = None) -> Git:
    env = {**_GIVE_UP_ON_SILENCE, **git.env}
    return replace(git, env=forge.lent_to_git(env, repository) if forge and repository else env)


def branches_of(git: Git, remote: str, *names: str) -> dict[str, str]:
    refs = {f"refs/heads/{name}": name for name in names}
    listed = (line.split("\t") for line in git("ls-remote", "--", remote, *refs).splitlines())
    return {refs[ref]: commit for commit, ref in listed if ref in refs}


def unseen_base(branch: str) -> str:
    return (
        f"The base has commits that {branch} on the remote lacks, and they would ship without "
        f"passing any gate. Push them first, or start from --base origin/{branch}."
    )


def error_of(error: GitError) -> ForgeError:
    said = tail(str(error), 1_000)
    if _TRANSIENT.search(str(error)):
        return TransientError(f"The remote could not be reached: {said}")
    kind = NothingPushed if "[remote rejected]" in str(error) else ForgeError
    return kind(f"git could not work with the remote. Mend this, then try again: {said}")


class Tips(NamedTuple):
    base: str
    # None until the branch is on the remote.
    branch: str | None

    @property
    def commits(self) -> list[str]:
        return [commit for commit in self if commit]


@dataclass(frozen=True)
class Remote:
    checkpoints: CheckpointRepo
    target: ShipTarget
    branch: str
    forge: Forge | None

    @property
    def _git(self) -> Git:
        return reaching(self.checkpoints.remote, self.forge, self.target.repository)

    def fetch(self) -> Tips:
        base = self.target.base_branch
        there = branches_of(self._git, self.target.remote, base, self.branch)
        if base not in there:
            raise ForgeError(
                f"The remote no longer has the branch {base}. Restore it, and try again."
            )
        if self.target.branch and self.branch not in there:
            raise ForgeError(f"The remote no longer has the branch {self.branch}.")
        wanted = [f"+refs/heads/{name}:refs/shipping/{name}" for name in there]
        self._run(*FETCH_AND_NO_MORE, "--no-prune", "--", self.target.remote, *wanted)
        tips = {name: self.checkpoints.git("rev-parse", f"refs/shipping/{name}") for name in there}
        return Tips(tips[base], tips.get(self.branch))

    def fetch_commits(self, *commits: str) -> None:
        self._run(*FETCH_AND_NO_MORE, "--", self.target.remote, *commits)

    def fetch_large_files(self, commit: str, tips: Tips) -> None:
        if self.checkpoints.uses_lfs:
            with self._lfs_repo(tips.base) as git:
                git("lfs", "fetch", "origin", commit)

    def require_no_foreign_commits(self, commit: str, tips: Tips) -> None:
        """A loop's history only grows, so all that Treadle ever pushed is part of `commit`."""
        if tips.branch and not self.checkpoints.contains(commit, tips.branch):
            raise ForeignCommits(self.branch)

    def push(self, commit: str, tips: Tips) -> None:
        """Never by force, so a commit that arrives at the last moment is safe too."""
        if self.checkpoints.uses_lfs:
            with self._lfs_repo(tips.base) as git:
                git("update-ref", "refs/heads/change", commit)
                git("lfs", "push", "origin", "change")
        try:
            self._push(commit)
        except GitError as error:
            if re.search(r"\((fetch first|non-fast-forward)\)", str(error)):
                raise ForeignCommits(self.branch) from None
            raise

    def try_push(self, commit: str) -> None:
        """The remote is asked whether it would take a push, and is sent nothing."""
        self._push(commit, "--dry-run")

    def _push(self, commit: str, *options: str) -> None:
        alone = ("--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        where = (self.target.remote, f"{commit}:refs/heads/{self.branch}")
        self._run("push", *alone, *options, "--", *where)

    def _run(self, *arguments: str) -> None:
        self._git.at(self.checkpoints.path)(*_NO_HOOKS, *arguments)

    @contextmanager
    def _lfs_repo(self, base: str) -> Iterator[Git]:
        """A repository that shares the checkpoints' objects, but not their fixed LFS address.

        Its HEAD is the remote's base, so that is whose .lfsconfig counts, and never the agent's.
        """
        checkpoints, remote = self.checkpoints, self.target.remote
        with tempfile.TemporaryDirectory(dir=checkpoints.path, prefix="tmp") as scratch:
            path, hashing = Path(scratch), checkpoints.git("rev-parse", "--show-object-format")
            git = self._git.sealed().at(path)
            options = ("--quiet", "--bare", "--template=", f"--object-format={hashing}")
            git("init", *options, "-b", "base")
            (path / "objects/info/alternates").write_text(f"{checkpoints.path / 'objects'}\n")
            # Not lfs.storage, which git-lfs would apply to a remote on this machine as well.
            (checkpoints.path / "lfs").mkdir(exist_ok=True)
            (path / "lfs").symlink_to(checkpoints.path / "lfs")
            if (checkpoints.path / "shallow").exists():
                shutil.copy(checkpoints.path / "shallow", path)
            url = Path(remote).as_uri() if remote.startswith("/") else remote
            git("config", "remote.origin.url", url)
            git("config", "core.hooksPath", path / "hooks")
            git("config", "lfs.locksverify", "false")
            git("update-ref", "refs/heads/base", base)
            git("update-ref", f"refs/remotes/origin/{self.target.base_branch}", base)
            yield self._git.at(path)
