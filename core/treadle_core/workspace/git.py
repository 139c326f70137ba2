"""Runs git."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from treadle_core.sandbox.toolchains import search_path

_TIME_LIMIT_S = 30 * 60
_PATIENCE_S = 2
_LOOK_EVERY_S = 0.25
_FOR_REMOTES = re.compile(
    r"HOME|GNUPGHOME|USER|XDG_CONFIG_HOME|XDG_RUNTIME_DIR|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|SSL_CERT_\w+"
    r"|GIT_(SSH|SSL|ASKPASS|CONFIG)\w*|(?i:\w+_proxy)"
)
OWN_NAME, OWN_EMAIL = "Treadle", "treadle@localhost"
_SEALED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_AUTHOR_NAME": OWN_NAME,
    "GIT_AUTHOR_EMAIL": OWN_EMAIL,
    "GIT_COMMITTER_NAME": OWN_NAME,
    "GIT_COMMITTER_EMAIL": OWN_EMAIL,
}
FETCH_AND_NO_MORE = (
    "fetch",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-auto-gc",
    "--no-recurse-submodules",
)

Stream = int | IO[bytes]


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
    # Called once for a command that is slow, in case it is stuck.
    unblock: Callable[[], None] | None = None
    # Asked while a command runs, which is killed if the answer is yes.
    is_called_off: Callable[[], bool] = lambda: False

    def sealed(self) -> "Git":
        """Without the operator's configuration, whose filters an agent's files could trigger."""
        return replace(self, env={"PATH": self.env["PATH"], "LC_ALL": "C", **_SEALED})

    def until(self, is_called_off: Callable[[], bool]) -> "Git":
        return replace(self, is_called_off=is_called_off)

    def at(self, git_dir: Path) -> "Git":
        return replace(self, env={**self.env, "GIT_DIR": str(git_dir)})

    @property
    def git_dir(self) -> Path:
        return Path(self.env["GIT_DIR"])

    def inside(self, folder: str) -> "Git":
        return replace(self, cwd=Path(folder))

    def with_index(self, index: Path) -> "Git":
        return replace(self, env={**self.env, "GIT_INDEX_FILE": str(index)})

    def with_work_tree(self, work: Path, unblock: Callable[[], None] | None = None) -> "Git":
        return replace(
            self, env={**self.env, "GIT_WORK_TREE": str(work)}, cwd=work, unblock=unblock
        )

    def __call__(self, *arguments: str | Path, stdin: str = "") -> str:
        return os.fsdecode(self.raw(*arguments, stdin=os.fsencode(stdin))).removesuffix("\n")

    def fields(self, *arguments: str | Path) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.raw(*arguments)).split("\0")[:-1]

    def maybe(self, *arguments: str | Path, stdin: str = "") -> str | None:
        try:
            return self(*arguments, stdin=stdin)
        except GitError:
            return None

    def raw(self, *arguments: str | Path, stdin: bytes = b"") -> bytes:
        with _as_file(stdin) as typed:
            return self._run(arguments, typed, subprocess.PIPE)

    @contextmanager
    def piped(self, *arguments: str | Path, stdin: IO[bytes], folder: Path) -> Iterator[IO[bytes]]:
        """For output that is too large to hold. It lies in `folder` meanwhile."""
        with tempfile.TemporaryFile(dir=folder) as output:
            stdin.seek(0)
            self._run(arguments, stdin, output)
            yield output

    def send_objects(self, listed: IO[bytes], repo: "Git") -> str:
        """Returns the name of the pack that `repo` gains."""
        packing = ("pack-objects", "--quiet", "--stdout", "--delta-base-offset")
        with self.piped(*packing, stdin=listed, folder=repo.git_dir) as pack:
            pack.seek(0)
            printed = repo._run(("index-pack", "--stdin"), pack, subprocess.PIPE)
        return f"pack-{printed.split()[1].decode()}"

    def _run(self, arguments: tuple[str | Path, ...], stdin: Stream, stdout: Stream) -> bytes:
        try:
            with self._start(arguments, stdin, stdout, stderr=subprocess.PIPE) as git:
                try:
                    output, errors = self._wait_for(git)
                finally:
                    git.kill()
        except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
            raise GitError(f"git did not run to its end: {error}") from None
        if git.returncode:
            raise GitError(errors.decode(errors="replace").strip() or "git failed")
        return output

    def text(self, *arguments: str | Path, limit: int) -> str:
        """Output for people to read, of which no more than `limit` bytes are ever held."""
        output = self.start_of(*arguments, limit=limit + 1)
        cut = f"\n[Cut here, at {limit:,} bytes.]\n" if len(output) > limit else ""
        return output[:limit].decode(errors="replace") + cut

    def start_of(self, *arguments: str | Path, limit: int) -> bytes:
        with self._start(
            arguments, subprocess.DEVNULL, subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as git:
            assert git.stdout
            output = git.stdout.read(limit)
            if len(output) == limit:
                git.kill()
            elif git.wait():
                raise GitError(f"git {arguments[0]} failed in {self.env.get('GIT_DIR', self.cwd)}")
        return output

    def _start(
        self, arguments: tuple[str | Path, ...], stdin: Stream, stdout: Stream, *, stderr: int
    ) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            ["git", *arguments],
            cwd=self.cwd,
            env=self.env,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
        )

    def _wait_for(self, git: subprocess.Popen[bytes]) -> tuple[bytes, bytes]:
        began, unblock = time.monotonic(), self.unblock
        while True:
            with suppress(subprocess.TimeoutExpired):
                return git.communicate(timeout=_LOOK_EVERY_S)
            waited = time.monotonic() - began
            if waited > _TIME_LIMIT_S or self.is_called_off():
                raise GitError(f"git did not run to its end: it was ended after {waited:.0f} s")
            if unblock and waited > _PATIENCE_S:
                unblock()
                unblock = None


@contextmanager
def _as_file(typed: bytes) -> Iterator[Stream]:
    """Not a pipe: once `communicate` has timed out, it never sends the rest of its input."""
    if not typed:
        yield subprocess.DEVNULL
        return
    with tempfile.TemporaryFile() as file:
        file.write(typed)
        file.seek(0)
        yield file


def printable(path: str) -> str:
    """A file name that may hold any bytes, as text that JSON can."""
    return os.fsencode(path).decode(errors="replace")
