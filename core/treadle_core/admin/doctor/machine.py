"""Checks this machine: the home folder and its files, the disk, git and the user."""

import os
import re
import shutil
import stat
from collections.abc import Iterator

from treadle_core.config.environment import read_environment
from treadle_core.config.home import Home
from treadle_core.config.settings import Settings, read_config
from treadle_core.errors import Refused
from treadle_core.units import count, size
from treadle_core.workspace.git import Git, remote_access
from .diagnosis import Diagnosis, failed, ok, skipped, warning

_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_TOO_LITTLE_BYTES, _LITTLE_BYTES = 500 * 10**6, 5 * 10**9
# The first with `rev-parse --path-format`.
_OLDEST_GIT = (2, 31)


def examine_home(home: Home) -> Iterator[Diagnosis]:
    home.create()
    if not os.access(home.workspaces, os.W_OK):
        yield failed("home", f"This user cannot write in {home.path}.", "Run Treadle as its owner.")
    elif home.path.stat().st_mode & _FOR_OTHERS:
        yield warning("home", f"Other users can open {home.path}.", f"`chmod 700 {home.path}`")
    else:
        yield ok("home", str(home.path))


def examine_config(home: Home) -> Iterator[Diagnosis]:
    if not home.config.exists():
        yield skipped("configuration", "There is no config.toml, so the defaults hold.")
        return
    try:
        config = read_config(home.config)
    except Refused as refusal:
        yield failed("configuration", str(refusal), "Correct that in config.toml.")
    except UnicodeError:
        yield failed("configuration", f"{home.config} is not UTF-8.", "Save it as UTF-8.")
    else:
        operators, projects = len(config.operators), len(config.projects)
        yield ok("configuration", f"{count(operators, 'operator')}, {count(projects, 'project')}")


def examine_dotenv(home: Home) -> Iterator[Diagnosis]:
    if not home.dotenv.exists():
        yield skipped("secrets", "There is no .env, so they come from the environment alone.")
        return
    is_open = home.dotenv.stat().st_mode & _FOR_OTHERS
    if is_open:
        yield failed("secrets", ".env is open to other users.", f"`chmod 600 {home.dotenv}`")
    try:
        names = read_environment(home.dotenv, {})
    except UnicodeError:
        yield failed("secrets", f"{home.dotenv} is not UTF-8.", "Save it as UTF-8.")
        return
    if not is_open:
        yield ok("secrets", f".env is private, and sets {count(len(names), 'variable')}")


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
