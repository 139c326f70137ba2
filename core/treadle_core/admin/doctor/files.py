"""The home folder and the files in it."""

import os
import stat
from collections.abc import Iterator

from treadle_core.admin.doctor.diagnosis import Diagnosis, failed, ok, skipped, warning
from treadle_core.config.environment import read_environment
from treadle_core.config.home import Home
from treadle_core.config.settings import read_config
from treadle_core.errors import Refused
from treadle_core.units import count

_FOR_OTHERS = stat.S_IRWXG | stat.S_IRWXO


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
