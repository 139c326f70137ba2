"""The Linux system calls that Python's library lacks."""

import ctypes
import os
import signal
import sys
from contextlib import suppress

NEW_MOUNTS, NEW_IPC, NEW_USER = 0x00020000, 0x08000000, 0x10000000
NEW_PIDS, NEW_NETWORK = 0x20000000, 0x40000000
READ_ONLY, NO_SETUID, NO_DEVICES, NO_PROGRAMS = 1, 2, 4, 8
BIND, RECURSIVE, PRIVATE = 0x1000, 0x4000, 0x40000

# At the lowest, a session would get next to nothing done on a busy machine.
_LOWEST_PRIORITY, _LOW_FOR_A_SESSION = 19, 10
_DETACH = 2
_HERE, _WITH_ALL_BELOW = -100, 0x8000
_MOUNT_SETATTR = 442
_KEYCTL, _JOIN_SESSION_KEYRING = {"x86_64": 250, "aarch64": 219}, 1
_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_NAME = 1, 4, 15
_PR_CAPBSET_DROP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 24, 36, 38
_CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)
_CapabilityHeader, _CapabilitySets = ctypes.c_uint32 * 2, ctypes.c_uint32 * 6
_MountAttributes = ctypes.c_uint64 * 4


def unshare(kinds: int) -> None:
    _check(_libc.unshare(kinds), "unshare")


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    texts = map(os.fsencode, (source, target, kind))
    _check(_libc.mount(*texts, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def restrict_mount(target: str, flags: int, *, recursive: bool) -> None:
    attributes = _MountAttributes(flags)
    how, size = _WITH_ALL_BELOW if recursive else 0, ctypes.c_size_t(ctypes.sizeof(attributes))
    result = _libc.syscall(_MOUNT_SETATTR, _HERE, os.fsencode(target), how, attributes, size)
    _check(result, f"mount_setattr {target}")


def make_root(folder: str) -> None:
    """The old root is gone afterwards."""
    os.chdir(folder)
    _check(_libc.pivot_root(b".", b"."), "pivot_root")
    _check(_libc.umount2(b".", _DETACH), "umount")
    os.chdir("/")


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent exits, so that none can slip away."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def lower_priority() -> None:
    """Linux may share the processor out among sessions first, so the session is lowered too."""
    os.nice(_LOWEST_PRIORITY)
    with suppress(OSError), open("/proc/self/autogroup", "wb", buffering=0) as file:
        file.write(b"%d" % _LOW_FOR_A_SESSION)


def has_low_priority() -> bool:
    return os.nice(0) == _LOWEST_PRIORITY


def die_with_parent() -> None:
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def hide_memory(name: str) -> None:
    """For a fork of the job process that stays beside untrusted ones, and holds its secrets."""
    if sys.platform == "linux":
        _check(_libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0), "prctl")
        _libc.prctl(_PR_SET_NAME, name.encode(), 0, 0, 0)


def leave_keyring() -> None:
    """A login's keyring can hold tickets and keys, and no namespace hides it."""
    if number := _KEYCTL.get(os.uname().machine):
        _libc.syscall(number, _JOIN_SESSION_KEYRING, None)


def drop_privileges() -> None:
    for capability in range(64):
        _libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    _check(_libc.capset(_CapabilityHeader(_CAPABILITY_VERSION_3), _CapabilitySets()), "capset")
    _check(_libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "prctl")


def _check(result: int, call: str) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, f"{call}: {os.strerror(number)}")
