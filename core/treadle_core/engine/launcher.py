"""The driver's end of the fork server, which forks job processes."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from types import ModuleType

from treadle_core.jobs.job_input import JobInput
from treadle_core.locks import Lock

_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class Launcher:
    def __init__(self, log: Path, program: ModuleType) -> None:
        self._program = program
        self.log = log
        self._fork_server: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    async def launch(
        self, job_input: JobInput, lock: Lock, lease: Path | None = None
    ) -> socket.socket:
        """Start a process that inherits `lock`. The socket turns readable when it is done.

        The lock is never free in between, so no other driver can start the job a second time.
        """
        done, link = socket.socketpair()
        done.setblocking(False)
        try:
            with link, lease.open("rb") if lease else nullcontext() as leased:
                fds = [lock.fd, link.fileno(), *([leased.fileno()] if leased else [])]
                while not self._send(job_input, fds):
                    await asyncio.sleep(0.05)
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
            self._fork_server = None
            outside.close()
            process.kill()
            process.wait()

    def _send(self, job_input: JobInput, fds: list[int]) -> bool:
        self._fork_server = self._fork_server or self._start(job_input)
        try:
            socket.send_fds(self._fork_server[1], [job_input.request], fds)
        except BlockingIOError:
            return False
        except ConnectionError:
            self.close()
            return False
        return True

    def _start(self, job_input: JobInput) -> tuple[subprocess.Popen[bytes], socket.socket]:
        outside, inside = socket.socketpair()
        outside.setblocking(False)
        env = {
            name: job_input.policy.env[name]
            for name in _CERTIFICATES
            if name in job_input.policy.env
        }
        env["PYTHONPATH"] = os.pathsep.join(path for path in sys.path if Path(path).is_absolute())
        with inside, self.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", self._program.__name__],
                cwd="/",
                env=env,
                stdin=inside.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return process, outside
