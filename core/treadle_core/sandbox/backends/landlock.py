"""`sandbox = "files"`: Landlock limits which files a program reaches. The network stays open."""

import os
import socket
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress

from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version

from . import syscalls
from .protocol import Grants, Launch

ABI_WITH_SOCKET_RULES = 9

_READ_FILE = AccessFS.EXECUTE | AccessFS.READ_FILE
_WRITE_FILE = _READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_READ_FOLDER = _READ_FILE | AccessFS.READ_DIR
_WRITE_FOLDER = ~(AccessFS.MAKE_BLOCK | AccessFS.MAKE_CHAR | AccessFS.IOCTL_DEV)
_READABLE = ("/proc", "/sys", "/dev/random", "/dev/urandom")
_WRITABLE = ("/dev/null", "/dev/zero", "/dev/full", "/dev/shm")


class Landlock:
    is_a_machine = False

    def why_unavailable(self) -> str | None:
        if landlock_abi():
            return None
        return (
            "This kernel has no Landlock (Linux 5.13 or later), so Treadle cannot keep an agent "
            "inside its workspace and will not start a loop."
        )

    def enter(self, launch: Launch, control: socket.socket) -> Mapping[str, str]:
        grants = launch.grants
        read, write = (*grants.read, *_READABLE), (*grants.write, launch.tmp, *_WRITABLE)
        # With any capability left, root could read the environment of processes outside.
        syscalls.drop_privileges()
        confine(grants._replace(read=read, write=write))
        return {}


def landlock_abi() -> int:
    """0 where the kernel has no Landlock."""
    return abi_version() if sys.platform == "linux" else 0


def confine(grants: Grants, devices: Iterable[str] = ()) -> None:
    """Shut this thread, and all that it starts, in for good."""
    with rules_for(grants, devices) as rules:
        rules.restrict()


def rules_for(grants: Grants, devices: Iterable[str]) -> Ruleset:
    rules = Ruleset(handled_net=AccessNet.NONE, scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
    _allow(rules, grants.read, _READ_FILE, _READ_FOLDER)
    _allow(rules, grants.write, _WRITE_FILE, _WRITE_FOLDER)
    _allow(rules, grants.sockets, AccessFS.RESOLVE_UNIX, AccessFS.RESOLVE_UNIX)
    _allow(rules, devices, _WRITE_FILE, _WRITE_FOLDER | AccessFS.IOCTL_DEV)
    return rules


def _allow(rules: Ruleset, paths: Iterable[str], file: AccessFS, folder: AccessFS) -> None:
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            rules.allow_path(path, folder if os.path.isdir(path) else file)
