"""Sets up a new network namespace, and hands the job process the sockets that lead out of it.

Every address is routed to the loopback device, where nothing answers for it. The proxy sees each
attempt to connect on a raw socket, and either listens at that address or refuses it. So programs
need no proxy settings, and the only way out is through a socket that the proxy holds.
"""

import _thread
import ctypes
import socket
import struct
from collections.abc import Collection, Iterable
from contextlib import suppress

from .protocol import Topic, send

# From the range that is reserved for benchmarks, which no real host has.
OWN_ADDRESS = "198.18.0.1"

_LOOPBACK_DEVICE = 1
_NEW_LINK, _NEW_ADDRESS, _NEW_ROUTE = 16, 20, 24
_REQUEST_AND_ACK, _CREATE = 0x5, 0x400
_MAIN_TABLE, _AT_BOOT, _ON_LINK, _UNICAST = 254, 3, 253, 1
_LOCAL, _DEVICE, _SOURCE = 2, 4, 7
_ATTACH_FILTER = 26
# Classic BPF, which keeps all other traffic on the loopback out of the raw socket.
_ONLY_SYN_AND_REFUSAL = (
    (0xB1, 0, 0, 0),  # X = the length of the IP header
    (0x50, 0, 0, 13),  # A = the TCP flags
    (0x54, 0, 0, 0x16),  # A &= SYN | RST | ACK
    (0x15, 3, 0, 0x02),  # SYN alone: keep
    (0x15, 0, 3, 0x14),  # anything but RST and ACK: drop
    (0x40, 0, 0, 4),  # A = the sequence number
    (0x15, 0, 1, 0),  # not 0, so no answer to a SYN: drop
    (0x06, 0, 0, 0xFFFF),  # keep
    (0x06, 0, 0, 0),  # drop
)
_Program = ctypes.c_char * (8 * len(_ONLY_SYN_AND_REFUSAL))


def settings(local_names: Iterable[str]) -> dict[str, str]:
    """The files that send every look-up of a name to the proxy."""
    return {
        "/etc/hosts": f"127.0.0.1 {' '.join(['localhost', *local_names])}\n::1 localhost\n",
        "/etc/resolv.conf": "nameserver 127.0.0.1\nsearch .\noptions timeout:15\n",
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    }


def open_network(local_ports: Collection[tuple[str, int]], control: socket.socket) -> None:
    _route_all_to_loopback()
    packets = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
    packets.setsockopt(socket.IPPROTO_IP, socket.IP_HDRINCL, 1)
    steps = b"".join(struct.pack("HBBI", *step) for step in _ONLY_SYN_AND_REFUSAL)
    program = _Program.from_buffer_copy(steps)
    attached = struct.pack("HP", len(_ONLY_SYN_AND_REFUSAL), ctypes.addressof(program))
    packets.setsockopt(socket.SOL_SOCKET, _ATTACH_FILTER, attached)
    _hand_out(control, "packets", packets)
    dns = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    dns.bind(("127.0.0.1", 53))
    _hand_out(control, "dns", dns)
    for place in local_ports:
        _hand_out(control, "listener", socket.create_server(place))
    for port in {port for address, port in local_ports if address == "127.0.0.1"}:
        # The machine may have no IPv6.
        with suppress(OSError):
            twin = socket.create_server(("::1", port), family=socket.AF_INET6)
            _hand_out(control, "listener", twin)


def supply_sockets(control: socket.socket) -> None:
    """A socket belongs to the namespace that it was made in, so the proxy asks for them here."""

    def supply() -> None:
        with suppress(OSError):
            while control.recv(1):
                _hand_out(control, "socket", socket.socket())

    _thread.start_new_thread(supply, ())


def _hand_out(control: socket.socket, topic: Topic, made: socket.socket) -> None:
    with made:
        send(control, topic, fd=made.fileno())


def _route_all_to_loopback() -> None:
    address, family = socket.inet_aton(OWN_ADDRESS), socket.AF_INET
    route = struct.pack("8BI", family, 0, 0, 0, _MAIN_TABLE, _AT_BOOT, _ON_LINK, _UNICAST, 0)
    route += _attribute(_DEVICE, struct.pack("I", _LOOPBACK_DEVICE)) + _attribute(_SOURCE, address)
    own = struct.pack("4BI", family, 32, 0, 0, _LOOPBACK_DEVICE) + _attribute(_LOCAL, address)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        _ask(kernel, _NEW_LINK, 0, struct.pack("BxHiII", 0, 0, _LOOPBACK_DEVICE, 1, 1))
        _ask(kernel, _NEW_ADDRESS, _CREATE, own)
        _ask(kernel, _NEW_ROUTE, _CREATE, route)


def _attribute(kind: int, value: bytes) -> bytes:
    return struct.pack("HH", 4 + len(value), kind) + value


def _ask(kernel: socket.socket, kind: int, flags: int, body: bytes) -> None:
    kernel.send(struct.pack("IHHII", 16 + len(body), kind, flags | _REQUEST_AND_ACK, 0, 0) + body)
    if error := -struct.unpack_from("i", kernel.recv(4096), 16)[0]:
        raise OSError(error, "the loopback device cannot be set up")
