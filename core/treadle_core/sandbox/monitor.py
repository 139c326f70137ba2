"""The thread that attends one run from outside: it is its proxy, and holds it to its limits."""

import asyncio
import os
import secrets
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from treadle_core.loop.outcomes import OverLimit
from . import limits
from .backends.protocol import MESSAGE_BYTES
from .limits import Allowance, DiskMeter
from .network.firewall import Firewall
from .network.mirror_proxy import MirrorProxy
from .network.proxy import Proxy
from .network.relay import Relay

_FIRST_LOOK_S, _LONGEST_PAUSE_S = 0.05, 0.4
# Looking may take this share of the time.
_LOOKING_SHARE = 0.1


class Monitor:
    def __init__(
        self, firewall: Firewall, allowance: Allowance, disk: DiskMeter, kill: Callable[[], None]
    ) -> None:
        self.address = f"\0treadle-{secrets.token_hex(16)}"
        self.local_ports = () if firewall.is_open else tuple(firewall.local_ports())
        self.mirror_proxy = MirrorProxy.needed_by(firewall)
        self.passed: OverLimit | None = None
        self.broken: str | None = None
        self.lacks_a_service = False
        self._exit_code: int | None = None
        self._has_said_all = threading.Event()
        self._firewall = firewall
        self._allowance = allowance
        self._disk = disk
        self._kill = kill
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self._listener.bind(self.address)
        self._listener.listen()
        self._events = asyncio.new_event_loop()
        self._is_over = asyncio.Event()
        self._thread = threading.Thread(target=lambda: self._events.run_until_complete(self._run()))
        self._relay = Relay(firewall)
        self._sandboxes: dict[socket.socket, Proxy] = {}
        self._root: int | None = None

    def start(self) -> None:
        """Call it after the fork, which would copy whatever locks this thread held."""
        self._thread.start()

    def exit_code(self, has_exited: Callable[[], bool]) -> int | None:
        """Waits for the sandbox to say that all in it has ended. None if it goes without a word."""
        while not (self._has_said_all.wait(_FIRST_LOOK_S) or has_exited()):
            pass
        return self._exit_code

    def stop(self) -> None:
        """Call it once the run's processes are gone."""
        if self._thread.ident:
            self._events.call_soon_threadsafe(self._is_over.set)
            self._thread.join()
        self._events.close()
        self._listener.close()
        self.passed = self.passed or self._disk.passed(is_final=True)

    async def _run(self) -> None:
        self._events.add_reader(self._listener, self._accept)
        self._relay.spawn(self._enforce())
        if self.mirror_proxy:
            self._relay.spawn(self.mirror_proxy.serve(self._relay))
        await self._is_over.wait()
        self._accept()
        for control, proxy in self._sandboxes.items():
            self._receive(control)
            proxy.close()
        await self._relay.close()
        for control in self._sandboxes:
            control.close()
        if self._root is not None:
            os.close(self._root)

    def _accept(self) -> None:
        with suppress(BlockingIOError):
            control, _ = self._listener.accept()
            peer = control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            if struct.unpack("3i", peer)[1] != os.geteuid():
                control.close()
                return
            control.setblocking(False)
            self._sandboxes[control] = Proxy(self._relay, control, self.local_ports)
            self._events.add_reader(control, self._receive, control)

    def _receive(self, control: socket.socket) -> None:
        with suppress(OSError):
            while (received := socket.recv_fds(control, MESSAGE_BYTES, 1))[0]:
                topic, _, text = received[0].decode(errors="replace").partition(" ")
                self._take(self._sandboxes[control], topic, text, received[1])
            self._events.remove_reader(control)
            self._has_said_all.set()

    def _take(self, proxy: Proxy, topic: str, text: str, fds: list[int]) -> None:
        match topic:
            case "broken":
                self.broken = text
            case "no_service":
                self.lacks_a_service = True
            case "ended":
                self._exit_code = int(text)
                self._has_said_all.set()
            case "root":
                [self._root] = fds
            case _:
                proxy.take(topic, socket.socket(fileno=fds[0]))

    async def _enforce(self) -> None:
        began, pause = time.monotonic(), _FIRST_LOOK_S
        while True:
            await asyncio.sleep(pause)
            looked = time.monotonic()
            with suppress(OSError):
                self.passed = self.passed or self._passed_in_memory()
                took = time.monotonic() - looked
                usual = min(_LONGEST_PAUSE_S, _FIRST_LOOK_S + (looked - began) / 20)
                pause = max(usual, min(1, took / _LOOKING_SHARE))
                self.passed = self.passed or self._disk.passed(is_final=False)
            if self.passed:
                self._kill()

    def _passed_in_memory(self) -> OverLimit | None:
        if self._root is not None:
            return limits.passed_in_machine(self._allowance, self._root)
        return limits.passed_by_descendants(self._allowance) if self._firewall.is_open else None
