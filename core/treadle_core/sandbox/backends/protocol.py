"""What a sandbox back end is given, and what it must do."""

import socket
from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

from treadle_core.sandbox_level import SandboxLevel

# What a new sandbox may send to the job process, with a text or with open files.
Topic = Literal["broken", "no_service", "ended", "root", "packets", "dns", "listener", "socket"]

MESSAGE_BYTES = 1 << 16


class Grants(NamedTuple):
    """Real paths, with no symbolic link in them."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    # The symbolic links by which people name those paths, each with its target.
    links: tuple[tuple[str, str], ...] = ()
    # Private files and folders that lie inside a readable folder.
    masked: tuple[str, ...] = ()
    # Granted folders that have another path inside. Their own path is then a link to that.
    moved: tuple[tuple[str, str], ...] = ()


class Launch(NamedTuple):
    """One run of a program."""

    level: SandboxLevel
    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str]
    grants: Grants
    # The folder that serves as /tmp.
    tmp: str
    # Addresses and ports on the sandbox's loopback that lead to the same on this machine's.
    local_ports: tuple[tuple[str, int], ...]
    # Names that this machine gives to its loopback, and that mean the sandbox's own inside.
    local_names: tuple[str, ...]
    services: tuple[str, ...]
    # An agent starts even if a service does not, since it may have to mend that service.
    needs_services: bool
    memory: int
    disk: int
    processes: int
    # The abstract Unix socket on which the job process listens during this run.
    control: str


class Backend(Protocol):
    @property
    def is_a_machine(self) -> bool:
        """Whether a program gets its own root folder, network and process ids.

        If so, the process that `enter` returns in stays alive as the parent of all others.
        """

    def why_unavailable(self) -> str | None:
        """The cause and its fix, if this host cannot run it."""

    def enter(self, launch: Launch, control: socket.socket) -> Mapping[str, str]:
        """Confine the calling process, which is new and has one thread. Returns variables."""


def send(control: socket.socket, topic: Topic, text: str = "", fd: int | None = None) -> None:
    message = f"{topic} {text}".encode(errors="replace")[:MESSAGE_BYTES]
    socket.send_fds(control, [message], [] if fd is None else [fd])
