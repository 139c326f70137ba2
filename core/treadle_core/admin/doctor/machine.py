"""Disk, git and the user."""

import os
import re
import shutil
from collections.abc import Iterator

from treadle_core.admin.doctor.diagnosis import Diagnosis, failed, ok, warning
from treadle_core.config.home import Home
from treadle_core.config.settings import Settings
from treadle_core.units import size
from treadle_core.workspace.git import Git, remote_access

_TOO_LITTLE_BYTES, _LITTLE_BYTES = 500 * 10**6, 5 * 10**9
# The first with `rev-parse --path-format`.
_OLDEST_GIT = (2, 31)


def examine_disk(home: Home) -> Iterator[Diagnosis]:
    yield judge_free_space(shutil.disk_usage(home.workspaces).free)


def judge_free_space(free: int) -> Diagnosis:
    if free >= _LITTLE_BYTES:
        return ok("disk", f"{size(free)} free")
    report = failed if free < _TOO_LITTLE_BYTES else warning
    detail = f"Only {size(free)} is free, and each loop needs a clone and two checkouts."
    return report("disk", detail, "Free some space. `treadle prune` lists what can go.")


def examine_git(settings: Settings) -> Iterator[Diagnosis]:
    fix = "Install git {}.{} or later.".format(*_OLDEST_GIT)
    printed = Git(remote_access(settings.env)).maybe("--version") or ""
    version = re.search(r"(\d+)\.(\d+)\S*", printed)
    if version is None:
        yield failed("git", "There is no working git on PATH.", fix)
    elif (int(version[1]), int(version[2])) < _OLDEST_GIT:
        yield failed("git", f"git {version[0]} is too old.", fix)
    else:
        yield ok("git", version[0])


def examine_user() -> Iterator[Diagnosis]:
    if os.geteuid():
        yield ok("user", f"uid {os.geteuid()}, not root")
    else:
        yield warning(
            "user",
            "Treadle runs as root, so a flaw in the sandbox would give an agent the whole machine.",
            "Run Treadle as a user of its own.",
        )
