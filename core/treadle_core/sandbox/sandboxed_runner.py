"""One place where untrusted programs run: a folder, an environment and a set of grants."""

import importlib
import os
import pickle
import shlex
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import IO, Protocol

from treadle_core.config.hosts import Host
from treadle_core.files import remove
from treadle_core.sandbox_level import SandboxLevel
from . import enter
from .backends import BACKENDS
from .backends.availability import python_running
from .backends.mounts import tmp_names
from .backends.protocol import Grants, Launch
from .limits import Allowance, DiskMeter, LimitPassed
from .monitor import Monitor
from .network.firewall import Firewall
from .paths import lies_in
from .supervisor import CutShort, Supervisor


class Output(Protocol):
    def feed(self, chunk: bytes) -> None: ...


class SandboxBroken(Exception):
    """The sandbox could not be made. The text names the cause and the fix."""


class NoService(Exception):
    """A service did not start, and the transcript says why."""


@dataclass(frozen=True)
class Sandbox:
    supervisor: Supervisor
    level: SandboxLevel
    cwd: Path
    env: Mapping[str, str]
    grants: Grants
    firewall: Firewall
    allowance: Allowance
    # The folder that the limit on disk is for, and the one inside it that serves as /tmp.
    footprint: Path
    tmp: Path
    services: tuple[str, ...] = ()
    needs_services: bool = True

    def allowing(
        self,
        *,
        read: Iterable[Path | str] = (),
        write: Iterable[Path | str] = (),
        links: Iterable[tuple[str, str]] = (),
        hosts: Iterable[Host] = (),
        env: Mapping[str, str],
    ) -> "Sandbox":
        grants = self.grants._replace(
            read=(*self.grants.read, *map(os.path.realpath, read)),
            write=(*self.grants.write, *map(os.path.realpath, write)),
            links=(*self.grants.links, *links),
        )
        firewall = self.firewall.allowing(*hosts)
        return replace(self, env={**self.env, **env}, grants=grants, firewall=firewall)

    @property
    def shares_nothing(self) -> bool:
        """Whether two of its kind cannot meet, in a folder, at a port or on a server."""
        has_grants = self.grants.write or self.grants.sockets or self.firewall.hosts
        return BACKENDS[self.level].is_a_machine and not has_grants

    def with_a_share_of(self, runs: int) -> "Sandbox":
        """So that those runs together keep to the loop's limits."""
        memory, processes = self.allowance.memory // runs, self.allowance.processes // runs
        return replace(self, allowance=self.allowance.but(memory=memory, processes=processes))

    def inside(self, path: Path) -> Path:
        """As its programs know it."""
        return Path(_moved(str(path), self.grants.moved))

    def outside(self, path: Path) -> Path:
        return Path(_moved(str(path), (pair[::-1] for pair in self.grants.moved)))

    def which(self, program: str) -> str | None:
        """Its path inside. A link in a moved folder may lead nowhere from out here."""
        for folder in self.env["PATH"].split(os.pathsep):
            file = f"{folder}/{program}"
            here = _moved(file, (pair[::-1] for pair in self.grants.moved))
            if shutil.which(here) or (here != file and os.path.islink(here)):
                return file
        return None

    def run(
        self, argv: Sequence[str], transcript: Output, limit: timedelta, stdin: str = ""
    ) -> int | None:
        """The program's exit status, or None if it ran out of time."""
        with (
            self.supervisor.watching(limit) as watch,
            self.opened() as run,
            tempfile.TemporaryFile(dir=self.tmp) as typed,
        ):
            typed.write(stdin.encode())
            typed.seek(0)
            process = run.start(argv, stdin=typed, stderr=subprocess.STDOUT)
            reader = threading.Thread(target=_drain, args=(process.stdout, transcript))
            reader.start()
            status = run.wait_for(process)
            # Only then is the pipe sure to close: a child in the background may hold it.
            self.supervisor.clear()
            reader.join()
        return None if watch.timed_out else status

    @contextmanager
    def opened(self) -> Iterator["SandboxedRun"]:
        """For one program. Afterwards, raises whatever it was that ended it from outside."""
        disk = DiskMeter(self.footprint, self.allowance.disk)
        monitor = Monitor(self.firewall, self.allowance, disk, self.supervisor.kill_all)
        try:
            yield SandboxedRun(self, monitor)
        finally:
            self.supervisor.clear()
            monitor.stop()
        if self.supervisor.is_cut:
            raise CutShort
        if monitor.passed:
            raise LimitPassed(monitor.passed)
        if monitor.broken is not None:
            why = BACKENDS[self.level].why_unavailable()
            raise SandboxBroken(why or f"The sandbox could not be made: {monitor.broken}.")
        if monitor.lacks_a_service:
            raise NoService


class SandboxedRun:
    def __init__(self, sandbox: Sandbox, monitor: Monitor) -> None:
        self._sandbox = sandbox
        self._monitor = monitor
        self.env = {
            **sandbox.env,
            **(monitor.mirror_proxy.variables if monitor.mirror_proxy else {}),
        }

    def start(
        self, argv: Sequence[str], *, stdin: int | IO[bytes], stderr: int
    ) -> subprocess.Popen[bytes]:
        if self._sandbox.services:
            importlib.import_module(enter.SERVICES_MODULE)
        process = subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
            # It never returns: the program is started from inside the sandbox.
            preexec_fn=partial(enter.enter, self._launch(argv)),
        )
        self._monitor.start()
        return process

    def wait_for(self, process: subprocess.Popen[bytes]) -> int:
        if BACKENDS[self._sandbox.level].is_a_machine:
            code = self._monitor.exit_code(lambda: process.poll() is not None)
            if code is not None:
                process.returncode = code
                self._sandbox.supervisor.note_all_ended()
        # This also reaps adopted orphans, which would look alive to whoever waits for them.
        while process.returncode is None:
            pid, status = os.wait()
            if pid == process.pid:
                process.returncode = os.waitstatus_to_exitcode(status)
        return process.returncode

    def write_wrapper(self, path: Path, program: Path) -> Path:
        """A script that runs `program` here, for a library that starts it by path, with `env`."""
        saved = path.with_suffix(".launch")
        saved.write_bytes(pickle.dumps(self._launch([os.path.realpath(program)])._replace(env={})))
        argv = [*python_running(enter.__name__), str(saved)]
        path.write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        path.chmod(0o700)
        self._monitor.start()
        return path

    def _launch(self, argv: Sequence[str]) -> Launch:
        sandbox, (program, *arguments) = self._sandbox, argv
        if "/" not in program:
            program = sandbox.which(program) or program
        launch = Launch(
            level=sandbox.level,
            argv=(program, *arguments),
            cwd=str(sandbox.inside(sandbox.cwd)),
            env=self.env,
            grants=sandbox.grants,
            tmp=str(sandbox.tmp),
            local_ports=self._monitor.local_ports,
            local_names=sandbox.firewall.local_names(),
            services=sandbox.services,
            needs_services=sandbox.needs_services,
            control=self._monitor.address,
            **dict(sandbox.allowance),
        )
        for name in tmp_names(launch):
            remove(sandbox.tmp / name)
        return launch


def _moved(path: str, moves: Iterable[Sequence[str]]) -> str:
    return next((new + path[len(old) :] for old, new in moves if lies_in(path, [old])), path)


def _drain(pipe: IO[bytes], transcript: Output) -> None:
    with pipe:
        while chunk := os.read(pipe.fileno(), 1 << 16):
            transcript.feed(chunk)
