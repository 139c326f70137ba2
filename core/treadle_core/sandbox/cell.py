"""One place where untrusted programs run: a folder, an environment and a set of grants."""

import errno
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import IO

from treadle_core.sandbox.landlock import Grants, confine
from treadle_core.sandbox.supervisor import CutShort, Supervisor
from treadle_core.sandbox.transcript import Transcript

NOT_EXECUTABLE = 126
NOT_FOUND = 127
_CANNOT_START = {
    **dict.fromkeys([errno.ENOENT, errno.ENOTDIR, errno.ELOOP], NOT_FOUND),
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.ENOEXEC], NOT_EXECUTABLE),
}


@dataclass(frozen=True)
class Cell:
    supervisor: Supervisor
    cwd: Path
    env: Mapping[str, str]
    # None where the operator has turned the sandbox off.
    grants: Grants | None

    def within(self, folder: Path) -> "Cell":
        return replace(self, cwd=folder)

    def allowing(
        self,
        *,
        read: Iterable[Path | str] = (),
        write: Iterable[Path | str] = (),
        env: Mapping[str, str],
    ) -> "Cell":
        grants = self.grants and self.grants._replace(
            read=(*self.grants.read, *map(str, read)), write=(*self.grants.write, *map(str, write))
        )
        return replace(self, env={**self.env, **env}, grants=grants)

    def run(
        self, argv: Sequence[str], transcript: Transcript, limit: timedelta, stdin: str = ""
    ) -> int | None:
        """The program's exit status, or None if it ran out of time."""
        with self.supervisor.watching(limit) as watch:
            try:
                process = self._start(argv, stdin)
            except OSError as error:
                if error.errno not in _CANNOT_START:
                    raise
                transcript.write(f"{error.filename}: {error.strerror}\n")
                return _CANNOT_START[error.errno]
            reader = threading.Thread(target=_drain, args=(process.stdout, transcript))
            reader.start()
            status = _wait_for(process)
        # Only now is the pipe sure to close: a child in the background may have held it.
        reader.join()
        if self.supervisor.is_cut:
            raise CutShort
        return None if watch.timed_out else status

    def write_wrapper(self, path: Path, program: Path) -> Path:
        """A script that runs `program` in this cell, for a library that starts it by path."""
        # -I -S: Python must load nothing from the agent's folders before it is confined.
        boot = f"import sys; sys.path[:] = {sys.path!r}; import {__package__}.enter as e; e.main()"
        argv = [sys.executable, "-I", "-S", "-c", boot, json.dumps(self.grants), str(program)]
        path.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        path.chmod(0o700)
        return path

    def _start(self, argv: Sequence[str], stdin: str) -> subprocess.Popen[bytes]:
        with tempfile.TemporaryFile(dir=self.env["TMPDIR"]) as typed:
            typed.write(stdin.encode())
            typed.seek(0)
            return subprocess.Popen(
                argv,
                cwd=self.cwd,
                env=self.env,
                stdin=typed,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=partial(confine, self.grants) if self.grants else None,
            )


def _wait_for(process: subprocess.Popen[bytes]) -> int:
    """Also reaps adopted orphans, which would otherwise look alive to whoever waits for them."""
    while process.returncode is None:
        pid, status = os.wait()
        if pid == process.pid:
            process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode


def _drain(pipe: IO[bytes], transcript: Transcript) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            transcript.feed(chunk)
