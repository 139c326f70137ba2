"""Decides which hosts a sandbox may reach, and notes what it asked for."""

from dataclasses import dataclass, field, replace

from treadle_core.config.hosts import EVERY_PUBLIC_HOST, LOCALHOST, Host
from .addresses import AddressScope, listening_ports, loopback_names
from .registry_directory import Directory

_MOST_NOTED = 200


@dataclass(frozen=True)
class Firewall:
    registries: Directory
    # Where the sandbox does not close the network, the proxy is only there to add credentials.
    is_open: bool = False
    # What the operator has granted.
    hosts: tuple[Host, ...] = ()
    # These hold only while their names lead to public addresses.
    public_hosts: tuple[Host, ...] = ()
    # Both in the order in which they came. The first has what only `public_hosts` let through.
    reached_openly: dict[Host, None] = field(default_factory=dict)
    refused: dict[Host, None] = field(default_factory=dict)

    def allowing(self, *hosts: Host, public: tuple[Host, ...] = ()) -> "Firewall":
        """It keeps its notes together with this one's."""
        return replace(
            self, hosts=(*self.hosts, *hosts), public_hosts=(*self.public_hosts, *public)
        )

    async def reach(self, host: Host) -> AddressScope | None:
        """None if it may not be reached at all."""
        if self.is_open:
            return AddressScope.LOCAL
        reaches = [_reach_of(grant) for grant in self._granted if grant.covers(host)]
        reaches += [AddressScope.PUBLIC for grant in self.public_hosts if grant.covers(host)]
        return max(reaches) if reaches else await self.registries.reach(host)

    async def allows(self, host: Host, needed: AddressScope) -> bool:
        if (await self.reach(host) or 0) >= needed:
            return True
        # A registry may lie, or have its files, closer than a wildcard goes.
        return (await self.registries.reach(host) or 0) >= needed

    def note_reached(self, host: Host) -> None:
        is_open_to_it = any(grant.covers(host) for grant in self.public_hosts)
        is_granted = any(grant.covers(host) for grant in self._granted)
        if is_open_to_it and not is_granted and len(self.reached_openly) < _MOST_NOTED:
            self.reached_openly[host] = None

    def note_refused(self, host: Host) -> None:
        # No grant could make these work.
        is_hopeless = host.name.endswith(".invalid") or host.port == 0
        if len(self.refused) < _MOST_NOTED and not is_hopeless:
            self.refused[host] = None

    def local_ports(self) -> set[tuple[str, int]]:
        """Each with its address on the loopback."""
        places = [
            place for place, reach in self.registries.places.items() if reach == AddressScope.LOCAL
        ]
        return {
            ("127.0.0.1" if grant.name == LOCALHOST else grant.name, port)
            for grant in (*self._granted, *places)
            if grant.is_loopback
            for port in ([grant.port] if grant.port else listening_ports())
        }

    def local_names(self) -> tuple[str, ...]:
        """A name that is granted means this machine, and not the sandbox."""
        granted = {grant.name for grant in self._granted}
        return tuple(name for name in loopback_names() if name not in granted)

    @property
    def _granted(self) -> tuple[Host, ...]:
        return (*self.hosts, *self.registries.mirrors)


def _reach_of(grant: Host) -> AddressScope:
    if grant.name == EVERY_PUBLIC_HOST:
        return AddressScope.PUBLIC
    return AddressScope.PRIVATE if grant.is_a_wildcard else AddressScope.LOCAL
