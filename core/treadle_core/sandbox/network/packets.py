"""Reads the TCP packets that open or refuse a connection, and makes the answers to them."""

import socket
import struct
from typing import NamedTuple, Self

_SYN, _RST, _ACK = 0x02, 0x04, 0x10
_CHECKSUM_AT = 16


class Packet(NamedTuple):
    source: str
    target: str
    # The TCP header, with its options.
    segment: bytes

    @classmethod
    def parse(cls, raw: bytes) -> Self:
        return cls(
            socket.inet_ntoa(raw[12:16]), socket.inet_ntoa(raw[16:20]), raw[raw[0] % 16 * 4 :]
        )

    @property
    def source_port(self) -> int:
        return int.from_bytes(self.segment[0:2])

    @property
    def target_port(self) -> int:
        return int.from_bytes(self.segment[2:4])

    @property
    def opens(self) -> bool:
        return bool(self.segment[13] & _SYN)

    def refusal(self) -> "Packet":
        """What a host with nothing on that port would answer."""
        following = (int.from_bytes(self.segment[4:8]) + 1) % 2**32
        ports = (self.target_port, self.source_port)
        segment = struct.pack("!HHIIBB6x", *ports, 0, following, 5 << 4, _RST | _ACK)
        return Packet(self.target, self.source, segment)

    def send(self, raw: socket.socket) -> None:
        """The loopback device leaves checksums unfinished, so even a copy needs a new one."""
        addresses = socket.inet_aton(self.source) + socket.inet_aton(self.target)
        before, after = self.segment[:_CHECKSUM_AT], self.segment[_CHECKSUM_AT + 2 :]
        summed = addresses + struct.pack("!HH", socket.IPPROTO_TCP, len(self.segment))
        summed += before + after + bytes(len(after) % 2)
        checksum = (-int.from_bytes(summed) % 0xFFFF).to_bytes(2)
        # The kernel fills in the length and the checksum of the IP header.
        header = struct.pack("!B7xBB2x", 0x45, 64, socket.IPPROTO_TCP) + addresses
        raw.sendto(header + before + checksum + after, (self.target, 0))
