"""The driver's end of the nursery, which forks tick processes."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import nullcontext, suppress
from pathlib import Path

from treadle_core.locks import Lock
from treadle_core.tick import nursery
from treadle_core.tick.order import Order

_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class Launcher:
    def __init__(self, log: Path) -> None:
        self.log = log
        self._nursery: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    async def launch(self, order: Order, lock: Lock, lease: Path | None = None) -> socket.socket:
        """Start a process that inherits `lock`. The socket turns readable when it is done.

        The lock is never free in between, so no other driver can start the job a second time.
        """
        bell, link = socket.socketpair()
        bell.setblocking(False)
        try:
            with link, lease.open("rb") if lease else nullcontext() as leased:
                fds = [lock.fd, link.fileno(), *([leased.fileno()] if leased else [])]
                while not self._send(order, fds):
                    await asyncio.sleep(0.05)
            with suppress(ConnectionError):
                line = f"{order.model_dump_json()}\n".encode()
                await asyncio.get_running_loop().sock_sendall(bell, line)
        except BaseException:
            bell.close()
            raise
        return bell

    def close(self) -> None:
        if self._nursery:
            process, door = self._nursery
            self._nursery = None
            door.close()
            process.kill()
            process.wait()

    def _send(self, order: Order, fds: list[int]) -> bool:
        self._nursery = self._nursery or self._start(order)
        try:
            socket.send_fds(self._nursery[1], [nursery.knock_for(order)], fds)
        except BlockingIOError:
            return False
        except ConnectionError:
            self.close()
            return False
        return True

    def _start(self, order: Order) -> tuple[subprocess.Popen[bytes], socket.socket]:
        door, inside = socket.socketpair()
        door.setblocking(False)
        env = {name: order.policy.env[name] for name in _CERTIFICATES if name in order.policy.env}
        env["PYTHONPATH"] = os.pathsep.join(path for path in sys.path if Path(path).is_absolute())
        with inside, self.log.open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-X", "utf8", "-m", nursery.__name__],
                cwd="/",
                env=env,
                stdin=inside.fileno(),
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return process, door
