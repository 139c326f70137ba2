"""The kernel's side of the sandbox. Every agent start imports this, so it stays light."""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version

ABI_WITH_SOCKET_RULES = 9

_PR_CAPBSET_DROP = 24
_PR_SET_CHILD_SUBREAPER = 36
_CAPABILITY_VERSION_3 = 0x20080522

_READ_FILE = AccessFS.EXECUTE | AccessFS.READ_FILE
_WRITE_FILE = _READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE
_READ_FOLDER = _READ_FILE | AccessFS.READ_DIR
_WRITE_FOLDER = ~(AccessFS.MAKE_BLOCK | AccessFS.MAKE_CHAR | AccessFS.IOCTL_DEV)

_libc = ctypes.CDLL(None, use_errno=True)


class Grants(NamedTuple):
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()


def landlock_abi() -> int:
    """0 where the kernel has no Landlock."""
    return abi_version() if sys.platform == "linux" else 0


def confine(grants: Grants) -> None:
    """Shut this process, and all that it starts, in for good. The network stays open."""
    scoped = Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET
    with Ruleset(handled_net=AccessNet.NONE, scoped=scoped) as rules:
        _allow(rules, grants.read, _READ_FILE, _READ_FOLDER)
        _allow(rules, grants.write, _WRITE_FILE, _WRITE_FOLDER)
        _allow(rules, grants.sockets, AccessFS.RESOLVE_UNIX, AccessFS.RESOLVE_UNIX)
        _drop_capabilities()
        rules.restrict()


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent exits, so that none can slip away."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _allow(rules: Ruleset, paths: Iterable[str], file: AccessFS, folder: AccessFS) -> None:
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            rules.allow_path(path, folder if os.path.isdir(path) else file)  # noqa: PTH112


def _drop_capabilities() -> None:
    # With any left, root could read the environment of processes outside the sandbox.
    for capability in range(64):
        _libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    if _libc.capset(header, (ctypes.c_uint32 * 6)()) != 0:
        raise OSError(ctypes.get_errno(), "Could not drop capabilities")
