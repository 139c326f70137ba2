"""Looks at an operator's own repository, and changes nothing in it."""

from dataclasses import dataclass
from pathlib import Path

from treadle_core.errors import Refused
from treadle_core.globs import matching
from .git import Git, GitError, printable
from .path_patterns import LITTER


@dataclass(frozen=True)
class Source:
    path: Path
    git: Git

    @classmethod
    def around(cls, folder: Path, git: Git) -> "Source | None":
        """The repository that `folder` lies in, if any."""
        try:
            return cls(Path(git("-C", folder, "rev-parse", "--show-toplevel")), git)
        except GitError as error:
            if "not a git repository" in str(error) or "must be run in a work tree" in str(error):
                return None
            raise Refused(f"git cannot read the repository at {folder}: {error}") from None

    def resolve(self, ref: str | None) -> str:
        if not self.path.is_dir():
            raise Refused(f"There is no folder {self.path}. Correct the project's repo.")
        try:
            is_inner_folder = self._run("rev-parse", "--show-prefix")
        except GitError as error:
            raise Refused(f"git cannot read a repository at {self.path}: {error}") from None
        if is_inner_folder:
            raise Refused(
                f"{self.path} is a folder inside a repository. "
                "Give the repository as repo, and this folder as workdir."
            )
        try:
            return self._run(
                "rev-parse", "--verify", "--end-of-options", f"{ref or 'HEAD'}^{{commit}}"
            )
        except GitError:
            if ref is None:
                raise Refused(f"{self.path} has no commit yet. Make a first commit.") from None
            raise Refused(f"{self.path} has no branch, tag or commit “{ref}”.") from None

    def uncommitted(self) -> list[str]:
        if self._run("rev-parse", "--is-bare-repository") == "true":
            return []
        status = ("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall")
        litter = matching(LITTER)
        return [
            printable(entry[3:])
            for entry in self.git.fields("-C", self.path, *status)
            if not (entry.startswith("??") and litter.match_file(entry[3:]))
        ]

    def _run(self, *arguments: str) -> str:
        return self.git("-C", self.path, *arguments)
