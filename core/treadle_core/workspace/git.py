"""Runs git."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from treadle_core.sandbox.toolchains import search_path

_TIME_LIMIT_S = 30 * 60
_FOR_REMOTES = re.compile(
    r"HOME|USER|XDG_CONFIG_HOME|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|SSL_CERT_\w+"
    r"|GIT_(SSH|SSL|ASKPASS|CONFIG)\w*|(?i:\w+_proxy)"
)
_SEALED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_AUTHOR_NAME": "Treadle",
    "GIT_AUTHOR_EMAIL": "treadle@localhost",
    "GIT_COMMITTER_NAME": "Treadle",
    "GIT_COMMITTER_EMAIL": "treadle@localhost",
}


class GitError(Exception):
    """Git's own words on why it failed."""


def remote_access(env: Mapping[str, str]) -> dict[str, str]:
    """The variables with which git reaches a repository as the operator would."""
    return {
        **{name: value for name, value in env.items() if _FOR_REMOTES.fullmatch(name)},
        "PATH": os.pathsep.join(map(str, search_path(env))),
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }


@dataclass(frozen=True)
class Git:
    env: Mapping[str, str]
    cwd: Path = Path("/")

    def sealed(self) -> "Git":
        """Without the operator's configuration, whose filters an agent's files could trigger."""
        return replace(self, env={"PATH": self.env["PATH"], "LC_ALL": "C", **_SEALED})

    def at(self, git_dir: Path) -> "Git":
        return replace(self, env={**self.env, "GIT_DIR": str(git_dir)})

    def with_index(self, index: Path) -> "Git":
        return replace(self, env={**self.env, "GIT_INDEX_FILE": str(index)})

    def with_work_tree(self, work: Path) -> "Git":
        return replace(self, env={**self.env, "GIT_WORK_TREE": str(work)}, cwd=work)

    def __call__(self, *arguments: str | Path, stdin: str = "") -> str:
        return os.fsdecode(self.raw(*arguments, stdin=os.fsencode(stdin))).removesuffix("\n")

    def fields(self, *arguments: str | Path) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.raw(*arguments)).split("\0")[:-1]

    def maybe(self, *arguments: str | Path) -> str | None:
        try:
            return self(*arguments)
        except GitError:
            return None

    def raw(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.cwd,
                env=self.env,
                input=stdin,
                capture_output=True,
                timeout=_TIME_LIMIT_S,
            )
        except (FileNotFoundError, subprocess.TimeoutExpired) as error:
            raise GitError(f"git did not run to its end: {error}") from None
        if done.returncode:
            raise GitError(done.stderr.decode(errors="replace").strip() or "git failed")
        return done.stdout

    def text(self, *arguments: str | Path, limit: int) -> str:
        """Output for people to read, of which no more than `limit` bytes are ever held."""
        with subprocess.Popen(
            ["git", *arguments],
            cwd=self.cwd,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as git:
            assert git.stdout
            output = git.stdout.read(limit + 1)
            git.kill()
        cut = f"\n[Cut here, at {limit:,} bytes.]\n" if len(output) > limit else ""
        return output[:limit].decode(errors="replace") + cut


def printable(path: str) -> str:
    """A file name that may hold any bytes, as text that JSON can."""
    return os.fsencode(path).decode(errors="replace")
