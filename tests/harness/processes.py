"""Finds a sandboxed process from outside, where it has another id."""

import re
from contextlib import suppress
from pathlib import Path

import psutil


def identity(pid="$$"):
    """A shell word that names a process for `is_alive`. Ids and namespaces are both reused."""
    return f"{pid}-$(stat -Lc %i /proc/self/ns/pid)-$(cut -d' ' -f22 /proc/{pid}/stat)"


def find(process):
    """Takes an id on this machine, or an `identity`. None if it is gone."""
    inner, *rest = str(process).strip().split("-")
    for folder in Path("/proc").glob("[0-9]*") if rest else [Path("/proc", inner)]:
        with suppress(OSError, psutil.NoSuchProcess):
            if not rest or _is_named(folder, inner, *rest):
                return psutil.Process(int(folder.name))
    return None


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return bool(found := find(process)) and found.status() != psutil.STATUS_ZOMBIE
    return False


def programs_of(loop):
    """The live processes that this loop's sandboxes have started."""
    found = psutil.process_iter(["environ"])
    return [one for one in found if (one.info["environ"] or {}).get("TREADLE_LOOP") == loop.id]


def _is_named(folder, inner, namespace, started):
    return (
        (folder / "stat").read_text().rpartition(")")[2].split()[19] == started
        and re.search(rf"(?m)^NSpid:.*\s{inner}$", (folder / "status").read_text())
        and namespace in str((folder / "ns/pid").readlink())
    )
