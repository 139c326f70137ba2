"""Tells this machine's own addresses and private ones from those of public hosts."""

import socket
from contextlib import suppress
from enum import IntEnum
from ipaddress import IPv6Address, ip_address, ip_network
from pathlib import Path

import psutil

# Not `is_private`, which also covers reserved ranges that some resolvers give to public hosts.
_PRIVATE = tuple(
    ip_network(network)
    for network in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "192.0.0.0/24"),
        *("fc00::/7", "fec0::/10", "64:ff9b:1::/48"),
    )
)
_THIS_NETWORK, _NAT64 = ip_network("0.0.0.0/8"), ip_network("64:ff9b::/96")
# Azure's host agent has an address from the public range.
_CLOUD_HOSTS = ("168.63.129.16", "100.100.100.200", "fd00:ec2::254")
_LISTENING = "0A"


class AddressScope(IntEnum):
    """How close to this machine a grant may lead. Each includes those before it."""

    PUBLIC = 1
    PRIVATE = 2
    LOCAL = 3


def reach_of(text: str) -> AddressScope:
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = ip_address(address.packed[-4:])
    is_special = address.is_loopback or address.is_link_local or address.is_multicast
    if is_special or address.is_unspecified or address in _THIS_NETWORK:
        return AddressScope.LOCAL
    if str(address) in (*_CLOUD_HOSTS, *_own_addresses()):
        return AddressScope.LOCAL
    return (
        AddressScope.PRIVATE
        if any(address in network for network in _PRIVATE)
        else AddressScope.PUBLIC
    )


def listening_ports() -> set[int]:
    """On this machine. psutil would also search every process for each port's owner."""
    rows: list[list[str]] = []
    for name in ("tcp", "tcp6"):
        with suppress(FileNotFoundError):
            rows += map(str.split, Path("/proc/net", name).read_text().splitlines()[1:])
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTENING}


def loopback_names() -> list[str]:
    """This machine's name, and what its hosts file calls the loopback."""
    names = [socket.gethostname().lower()]
    with suppress(FileNotFoundError):
        for line in Path("/etc/hosts").read_text(errors="replace").lower().splitlines():
            if line.startswith("127."):
                names += line.partition("#")[0].split()[1:]
    return [name for name in dict.fromkeys(names) if name != "localhost"]


def _own_addresses() -> set[str]:
    return {found.address for device in psutil.net_if_addrs().values() for found in device}
