"""Builds the root folder that a program sees: its grants, and a private /tmp, /dev and /proc."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress

from .protocol import Launch
from .syscalls import (
    BIND,
    NO_DEVICES,
    NO_PROGRAMS,
    NO_SETUID,
    READ_ONLY,
    RECURSIVE,
    make_root,
    mount,
    restrict_mount,
)

WRITABLE = ("/tmp", "/run", "/proc")

_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_LINKS = (
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "fd/0"),
    ("/dev/stdout", "fd/1"),
    ("/dev/stderr", "fd/2"),
    ("/var/tmp", "/tmp"),
    ("/var/run", "/run"),
)
_INERT = NO_SETUID | NO_DEVICES | NO_PROGRAMS
_RUN_BYTES = 64 << 20


def build_root(launch: Launch, files: Mapping[str, str], *, is_root: bool) -> None:
    """Make it this process's root. `files` take the place of this machine's own."""
    grants, tmp = launch.grants, os.open(launch.tmp, os.O_PATH)
    root = _Root(launch.tmp)
    root.add_memory("", "mode=755")
    root.bind(f"/proc/self/fd/{tmp}", "/tmp", writable=True)
    os.close(tmp)
    _add_system(root, launch.memory, is_root=is_root)
    binds = _outermost(grants.write, (*grants.read, *grants.sockets))
    # The folders that only lead to a grant are no scratch space, not even under /tmp.
    leading = _leading_under_tmp([*binds, *(link for link, _ in grants.links)])
    for folder in leading:
        root.add_memory(folder, "mode=755")
    moved = dict(grants.moved)
    for path, is_writable in binds.items():
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            root.bind(path, moved.get(path, path), writable=is_writable)
    for link, target in (*grants.links, *grants.moved, *_LINKS):
        root.link(link, target)
    for path in grants.masked:
        root.mask(path)
    for path, text in files.items():
        root.replace(os.path.realpath(path), text)
    for folder in ("/", *leading):
        restrict_mount(root.path + folder, READ_ONLY, recursive=False)
    make_root(root.path)


def tmp_names(launch: Launch) -> set[str]:
    """What this launch puts into its /tmp, which must not be there beforehand."""
    grants = launch.grants
    paths = (*grants.read, *grants.write, *grants.sockets, *(link for link, _ in grants.links))
    return {path.split("/")[2] for path in paths if path.startswith("/tmp/")}


class _Root:
    def __init__(self, path: str) -> None:
        self.path = path

    def add(self, kind: str, folder: str, flags: int, options: str = "") -> None:
        os.makedirs(self.path + folder, exist_ok=True)
        mount(kind, self.path + folder, kind, flags, options)

    def add_memory(self, folder: str, options: str) -> None:
        self.add("tmpfs", folder, NO_SETUID | NO_DEVICES, options)

    def bind(self, source: str, path: str, *, writable: bool = False) -> None:
        target = self.path + path
        if stat.S_ISDIR(os.stat(source).st_mode):
            os.makedirs(target, exist_ok=True)
        elif not os.path.lexists(target):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.mknod(target)
        mount(source, target, flags=BIND | (0 if path == "/tmp" else RECURSIVE))
        restrict_mount(target, NO_SETUID | (0 if writable else READ_ONLY), recursive=True)

    def link(self, path: str, target: str) -> None:
        """It is there already if it lies inside a grant."""
        if not os.path.lexists(self.path + path):
            with suppress(OSError):
                os.makedirs(os.path.dirname(self.path + path), exist_ok=True)
                os.symlink(target, self.path + path)

    def mask(self, path: str) -> None:
        if os.path.isdir(self.path + path):
            self.add("tmpfs", path, READ_ONLY, "mode=755")
        elif os.path.exists(self.path + path):
            self.replace(path, "")

    def replace(self, path: str, text: str) -> None:
        draft = f"{self.path}/.draft"
        with open(draft, "xb") as file:
            file.write(os.fsencode(text))
        try:
            self.bind(draft, path)
        except OSError:
            # A machine that lacks such a file has defaults which serve as well.
            if os.path.exists(self.path + path):
                raise
        os.unlink(draft)


def _add_system(root: _Root, memory: int, *, is_root: bool) -> None:
    # The kernel lets root's id change its settings there, whatever that id is called inside.
    root.add("proc", "/proc", _INERT | (READ_ONLY if is_root else 0))
    root.add("sysfs", "/sys", _INERT | READ_ONLY)
    root.mask("/sys/firmware")
    for name in _DEVICES:
        with suppress(FileNotFoundError):
            root.bind(f"/dev/{name}", f"/dev/{name}")
    root.add("devpts", "/dev/pts", NO_SETUID | NO_PROGRAMS, "newinstance,ptmxmode=666,mode=620")
    root.add_memory("/dev/shm", f"mode=1777,size={memory + _RUN_BYTES}")
    root.add_memory("/run", f"mode=755,size={_RUN_BYTES}")
    # Packaged servers expect their folder, such as /run/postgresql, to be there.
    with suppress(OSError):
        for entry in os.scandir("/run"):
            if entry.is_dir(follow_symlinks=False) and entry.name != "systemd":
                os.mkdir(f"{root.path}/run/{entry.name}")


def _outermost(write: Iterable[str], read: Iterable[str]) -> dict[str, bool]:
    """The paths that need a mount, outer ones first, and whether each may be written."""
    wanted = dict.fromkeys(read, False) | dict.fromkeys(write, True)
    needed: dict[str, bool] = {}
    for path in sorted(wanted):
        outer = path
        while (outer := outer.rpartition("/")[0]) and outer not in needed:
            pass
        if not outer or (wanted[path] and not needed[outer]):
            needed[path] = wanted[path]
    return needed


def _leading_under_tmp(paths: list[str]) -> set[str]:
    tops = {"/".join(path.split("/")[:3]) for path in paths if path.startswith("/tmp/")}
    return set() if "/tmp" in paths else tops - set(paths)
