"""Answers a sandbox's look-ups and its attempts to connect, on sockets from inside it."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address

from treadle_core.config.hosts import LOCALHOST, Host
from treadle_core.sandbox.backends.interfaces import OWN_ADDRESS
from .addresses import listening_ports
from .packets import Packet
from .relay import Relay

_MOST_LISTENERS = 200
_MOST_NAMES = 10_000
_MOST_AT_ONCE = 1_000
_PACKET_BYTES = 4096

Endpoint = tuple[str, int]


class Proxy:
    def __init__(self, relay: Relay, control: socket.socket, opened: Iterable[Endpoint]) -> None:
        self._relay = relay
        relay.on_new_places = self._open_local_ports
        self._control = control
        self._fresh_sockets: asyncio.Queue[socket.socket] = asyncio.Queue()
        # Each allowed name gets a made-up address, by which its connections are known.
        self._addresses: dict[str, str] = {}
        self._names: dict[str, str] = {}
        self._opened = set(opened)
        self._raw: socket.socket | None = None
        self._opening = asyncio.Lock()
        self._closed: set[Endpoint] = set()

    def take(self, topic: str, given: socket.socket) -> None:
        given.setblocking(False)
        match topic:
            case "packets":
                self._raw = given
                asyncio.get_running_loop().add_reader(given, self._read_packets, given)
            case "dns":
                self._relay.spawn(self._serve_dns(given))
            case "listener":
                self._accept(given, given.getsockname()[:2])
            case "socket":
                self._fresh_sockets.put_nowait(given)

    def close(self) -> None:
        """A closed port counts as refused if a program outside would have got an answer from it."""
        if self._raw:
            self._read_packets(self._raw)
            asyncio.get_running_loop().remove_reader(self._raw)
            self._raw.close()
        listening = listening_ports() if self._closed else set()
        for place in sorted(place for place in self._closed if place[1] in listening):
            self._relay.firewall.note_refused(self._host_at(place))

    def _host_at(self, place: Endpoint) -> Host:
        return Host(self._names.get(place[0]) or Host.parse(place[0]).name, place[1])

    def _accept(self, listener: socket.socket, place: Endpoint) -> None:
        carry = partial(self._relay.carry, self._host_at(place))
        self._relay.spawn(self._relay.accept(listener, carry))

    def _read_packets(self, raw: socket.socket) -> None:
        with suppress(OSError):
            for _ in range(_MOST_AT_ONCE):
                packet = Packet.parse(raw.recv(_PACKET_BYTES))
                if not packet.opens:
                    if _is_inside(packet.source):
                        self._closed.add((packet.source, packet.source_port))
                elif not (
                    _is_inside(packet.target) or (packet.target, packet.target_port) in self._opened
                ):
                    self._relay.spawn(self._open(packet, raw))

    async def _open(self, packet: Packet, raw: socket.socket) -> None:
        """Listen where the packet was going and send it again, or else refuse it."""
        place = (packet.target, packet.target_port)
        if await self._relay.vet(self._host_at(place)) is not None:
            await self._open_once(place)
        with suppress(OSError):
            (packet if place in self._opened else packet.refusal()).send(raw)

    async def _open_local_ports(self) -> None:
        for place in self._relay.firewall.local_ports() - self._opened:
            await self._open_once(place)

    async def _open_once(self, place: Endpoint) -> None:
        async with self._opening:
            if place not in self._opened and len(self._opened) < _MOST_LISTENERS:
                with suppress(OSError):
                    self._accept(await self._listen(place), place)
                    self._opened.add(place)

    async def _listen(self, place: Endpoint) -> socket.socket:
        self._control.send(b"?")
        listener = await self._fresh_sockets.get()
        try:
            listener.setsockopt(socket.IPPROTO_IP, socket.IP_TRANSPARENT, 1)
            listener.bind(place)
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        return listener

    async def _serve_dns(self, server: socket.socket) -> None:
        with server:
            while True:
                query, client = await asyncio.get_running_loop().sock_recvfrom(
                    server, _PACKET_BYTES
                )
                self._relay.spawn(self._answer(query, server, client))
                # A receive that need not wait would never let another task run.
                await asyncio.sleep(0)

    async def _answer(self, query: bytes, server: socket.socket, client: Endpoint) -> None:
        # Imported here, because most runs look up no name.
        from .lookups import answer

        if reply := await answer(query, self._address_of):
            with suppress(OSError):
                server.sendto(reply, client)

    async def _address_of(self, name: str) -> str | None:
        if name.endswith(f".{LOCALHOST}"):
            return "127.0.0.1"
        is_new = name not in self._addresses
        if is_new and not (len(self._names) < _MOST_NAMES and await self._relay.exists(Host(name))):
            return None
        made_up = str(ip_address(OWN_ADDRESS) + len(self._addresses) + 1)
        self._names[self._addresses.setdefault(name, made_up)] = name
        return self._addresses[name]


def _is_inside(address: str) -> bool:
    return address.startswith("127.") or address == OWN_ADDRESS
