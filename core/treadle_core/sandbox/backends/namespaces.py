"""The default sandbox: user, mount, PID, IPC and network namespaces, with Landlock on top."""

import os
import pwd
import resource
import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from . import interfaces, syscalls
from .landlock import confine, landlock_abi
from .mounts import WRITABLE, build_root
from .protocol import Grants, Launch, send

# What `ps` calls the processes that a sandbox needs for itself.
HELPER_NAME = "treadle-sandbox"

_ALL = (
    syscalls.NEW_USER
    | syscalls.NEW_MOUNTS
    | syscalls.NEW_PIDS
    | syscalls.NEW_IPC
    | syscalls.NEW_NETWORK
)
# The kernel counts threads, and the limit counts processes. This only stops a fork bomb early.
_THREADS_FOR_EACH_PROCESS, _SPARE_THREADS = 2, 4096
_LAST_SYSTEM_ID = 999


class SandboxUser(NamedTuple):
    name: str
    uid: int
    gid: int


class Namespaces:
    is_a_machine = True

    def why_unavailable(self) -> str | None:
        # Imported here, because a sandbox that is being entered has no use for it.
        from .availability import why_no_namespaces

        return why_no_namespaces(__name__)

    def enter(self, launch: Launch, control: socket.socket) -> Mapping[str, str]:
        is_root = os.geteuid() == 0
        user = _user()
        files = _accounts(user, launch.env["HOME"]) | interfaces.settings(launch.local_names)
        become_process_one(user, control)
        interfaces.open_network(launch.local_ports, control)
        build_root(launch, files, is_root=is_root)
        send(control, "root", fd=os.open("/", os.O_PATH))
        _lower(resource.RLIMIT_NPROC, _THREADS_FOR_EACH_PROCESS * launch.processes + _SPARE_THREADS)
        syscalls.leave_keyring()
        syscalls.drop_privileges()
        if landlock_abi():
            grants = launch.grants
            confine(Grants(("/",), (*grants.write, *WRITABLE), grants.sockets), devices=["/dev"])
        interfaces.supply_sockets(control)
        return {"USER": user.name, "LOGNAME": user.name}


def become_process_one(user: SandboxUser, *kept_inside: socket.socket) -> None:
    """Returns in a child that is alone in new namespaces. This process waits, and exits with it."""
    uid, gid = os.geteuid(), os.getegid()
    syscalls.unshare(_ALL)
    maps = {"setgroups": "deny", "uid_map": f"{user.uid} {uid} 1", "gid_map": f"{user.gid} {gid} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())
    syscalls.hide_memory(HELPER_NAME)
    syscalls.die_with_parent()
    if child := os.fork():
        for kept in kept_inside:
            kept.close()
        # Or whoever reads the output would have to wait until the namespaces are taken down.
        os.closerange(0, 3)
        os._exit(exit_code(os.waitpid(child, 0)[1]))
    syscalls.die_with_parent()
    syscalls.mount("", "/", flags=syscalls.RECURSIVE | syscalls.PRIVATE)


def exit_code(status: int) -> int:
    """As a shell would give it."""
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _user() -> SandboxUser:
    """Programs behave differently for root, and databases take the name for their default role."""
    if uid := os.geteuid():
        with suppress(KeyError):
            return SandboxUser(pwd.getpwuid(uid).pw_name, uid, os.getegid())
    return SandboxUser("treadle", 1000, 1000)


def _accounts(user: SandboxUser, home: str) -> dict[str, str]:
    """Java and ssh take the home folder from here, and not from HOME."""
    own = {
        "/etc/passwd": f"{user.name}:x:{user.uid}:{user.gid}::{home}:/bin/bash",
        "/etc/group": f"{user.name}:x:{user.gid}:",
    }
    return {path: "\n".join([line, *_system_accounts(path), ""]) for path, line in own.items()}


def _system_accounts(path: str) -> list[str]:
    with open(path, encoding=sys.getfilesystemencoding(), errors="replace") as file:
        rows = [line.rstrip("\n").split(":") for line in file]
    return [
        ":".join([name, "x", number, *rest])
        for name, _, number, *rest in (row for row in rows if len(row) > 3 and row[2].isdigit())
        if int(number) <= _LAST_SYSTEM_ID or name in ("nobody", "nogroup")
    ]


def _lower(kind: int, most: int) -> None:
    soft, hard = (
        most if now == resource.RLIM_INFINITY else min(now, most)
        for now in resource.getrlimit(kind)
    )
    resource.setrlimit(kind, (soft, hard))


def main() -> None:
    """Fails, and prints why, on a host that forbids what a sandbox needs."""
    try:
        become_process_one(SandboxUser("probe", 1000, 1000))
        syscalls.mount("proc", "/proc", "proc")
        syscalls.mount("sysfs", "/sys", "sysfs", syscalls.READ_ONLY)
        syscalls.restrict_mount("/proc", syscalls.READ_ONLY, recursive=False)
    except OSError as error:
        print(error.strerror)
        sys.exit(1)
