"""The driver's end of the fork server, which forks job processes."""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path

from treadle_core.jobs.job_input import REQUEST_BYTES, JobInput
from treadle_core.locks import Lock

_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class Launcher:
    def __init__(self, log: Path, program: str) -> None:
        self._program = program
        self.log = log
        self._fork_server: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._imported: set[str] = set()

    async def launch(
        self,
        build_input: Callable[[], JobInput],
        env: Mapping[str, str],
        lock: Lock,
        lease: Path | None = None,
    ) -> socket.socket:
        """Start a process that inherits `lock`. The socket turns readable when it is done.

        The lock is never free in between, so no other driver can start the job a second time.
        The input is built while the process is being forked. Without one, the process just ends.
        """
        done, link = socket.socketpair()
        done.setblocking(False)
        try:
            with link, lease.open("rb") if lease else nullcontext() as leased:
                fds = [lock.fd, link.fileno(), *([leased.fileno()] if leased else [])]
                await self._ask(env, [], fds)
            job_input = build_input()
            if modules := {*job_input.slow_imports} - self._imported:
                await self._ask(env, modules, [])
                self._imported |= modules
            with suppress(ConnectionError):
                line = f"{job_input.model_dump_json()}\n".encode()
                await asyncio.get_running_loop().sock_sendall(done, line)
        except BaseException:
            done.close()
            raise
        return done

    def close(self) -> None:
        if self._fork_server:
            process, outside = self._fork_server
            self._fork_server, self._imported = None, set()
            outside.close()
            process.kill()
            process.wait()

    async def _ask(self, env: Mapping[str, str], modules: Iterable[str], fds: list[int]) -> None:
        """Has the fork server import the modules, and fork a process for the files if any."""
        request = " ".join(modules).encode().ljust(REQUEST_BYTES)
        while True:
            self._fork_server = self._fork_server or self._start(env)
            try:
                socket.send_fds(self._fork_server[1], [request], fds)
                return
            except BlockingIOError:
                await asyncio.sleep(0.05)
            except ConnectionError:
                self.close()
                await asyncio.sleep(0.05)

    def _start(self, given: Mapping[str, str]) -> tuple[subprocess.Popen[bytes], socket.socket]:
        outside, inside = socket.socketpair()
        outside.setblocking(False)
        env = {name: given[name] for name in _CERTIFICATES if name in given}
        env["PYTHONPATH"] = os.pathsep.join(path for path in sys.path if Path(path).is_absolute())
        with inside, self.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", self._program],
                cwd="/",
                env=env,
                stdin=inside.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return process, outside
