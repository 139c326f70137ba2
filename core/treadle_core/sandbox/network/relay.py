"""Carries connections from a sandbox to the hosts that they are for."""

import asyncio
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING

from treadle_core.config.hosts import Host
from .addresses import AddressScope, reach_of
from .firewall import Firewall

if TYPE_CHECKING:
    from .forwarder import Forwarder

# Each takes two of the job process's open files, of which it may have only 1,024.
_MOST_CONNECTIONS = 384
_CHUNK_BYTES = 1 << 18
_PEEK_EVERY_S = 0.002
_TLS_HANDSHAKE = b"\x16"

RelayTask = Coroutine[None, None, None]


class Relay:
    def __init__(self, firewall: Firewall) -> None:
        self.firewall = firewall
        self._registries = firewall.registries
        self._upstream = firewall.registries.upstream
        self._room = asyncio.Semaphore(_MOST_CONNECTIONS)
        self._tasks: set[asyncio.Task[None]] = set()
        self._forwarder: Forwarder | None = None
        # Awaited before a mirror's answer goes on, since that may name a new place for its files.
        self.on_new_places: Callable[[], RelayTask] | None = None

    def spawn(self, work: RelayTask) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        # A task must have begun, or it would not close the socket that it was given.
        await asyncio.sleep(0)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._forwarder:
            await self._forwarder.close()

    async def accept(
        self, listener: socket.socket, carry: Callable[[socket.socket], RelayTask]
    ) -> None:
        async def carry_one(inner: socket.socket) -> None:
            try:
                with inner, suppress(OSError):
                    await carry(inner)
            finally:
                self._room.release()

        with listener:
            while True:
                inner, _ = await asyncio.get_running_loop().sock_accept(listener)
                await self._room.acquire()
                self.spawn(carry_one(inner))

    async def vet(self, host: Host) -> list[str] | None:
        """Its addresses, or None if it is refused. A name that is not allowed is not looked up."""
        if await self.firewall.reach(host):
            addresses = await self._upstream.addresses(host)
            # Behind a proxy, public names often have no address here. A bare name is never public.
            unknown = AddressScope.PUBLIC if "." in host.name else AddressScope.PRIVATE
            needed = max(map(reach_of, addresses), default=unknown)
            if await self.firewall.allows(host, needed):
                return addresses
        self.firewall.note_refused(host)
        return None

    async def exists(self, host: Host) -> bool:
        addresses = await self.vet(host)
        return addresses is not None and bool(addresses or self._upstream.proxy_for(host))

    async def carry(self, host: Host, inner: socket.socket) -> None:
        if (addresses := await self.vet(host)) is None:
            return
        self.firewall.note_reached(host)
        origins = self._registries.origins_to_read(host)
        origin = origins[-1 if origins[1:] and await _speaks_tls(inner) else 0] if origins else None
        # Proxies seldom let a tunnel to port 80 through.
        if origin or (host.port == 80 and self._upstream.proxy_for(host)):
            await self.forward(origin or f"http://{host}", inner)
            return
        with await self._upstream.connect(host, addresses) as outer:
            for end in (inner, outer):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.gather(_copy(inner, outer), _copy(outer, inner))

    async def forward(self, origin: str | None, inner: socket.socket) -> None:
        # Imported here, because an HTTP client and server take a quarter of a second.
        from .forwarder import Forwarder

        self._forwarder = self._forwarder or Forwarder(self._registries, self._tell_of_new_places)
        await self._forwarder.serve(origin, inner)

    async def _tell_of_new_places(self) -> None:
        if self.on_new_places:
            await self.on_new_places()


async def peek(inner: socket.socket, is_enough: Callable[[bytes], bool]) -> bytes:
    """What it has sent stays unread, for whoever serves it."""
    while True:
        with suppress(BlockingIOError):
            seen = inner.recv(_CHUNK_BYTES, socket.MSG_PEEK)
            if len(seen) in (0, _CHUNK_BYTES) or is_enough(seen):
                return seen
        await asyncio.sleep(_PEEK_EVERY_S)


async def _speaks_tls(inner: socket.socket) -> bool:
    return (await peek(inner, bool)).startswith(_TLS_HANDSHAKE)


async def _copy(source: socket.socket, target: socket.socket) -> None:
    events, how = asyncio.get_running_loop(), socket.SHUT_RDWR
    with suppress(OSError):
        while chunk := await events.sock_recv(source, _CHUNK_BYTES):
            await events.sock_sendall(target, chunk)
        how = socket.SHUT_WR
    with suppress(OSError):
        target.shutdown(how)
