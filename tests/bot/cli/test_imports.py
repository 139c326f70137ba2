import subprocess
import sys

import pytest

LIST = """
import atexit, sys
atexit.register(lambda: print(*sys.modules))
from treadle_bot.cli.entry_point import start
start()
"""


def test_list_imports_no_library_that_only_other_verbs_need(tmp_path):
    command, env = [sys.executable, "-c", LIST, "list"], {"HOME": str(tmp_path)}
    # This one creates the database.
    subprocess.run(command, env=env, capture_output=True, check=True)

    loaded = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    others = {"aiohttp", "alembic", "httpx", "landlockpy", "pathspec", "tree_sitter", "yaml"}
    assert {*loaded.split()} & {*others, "sqlalchemy"} == {"sqlalchemy"}


UNKNOWN_KINDS = """
import atexit, importlib, pkgutil, treadle_core
from treadle_core.frozen import Tagged

def kinds():
    return {f"{one.__name__}.{kind}" for one in Tagged.__subclasses__() for kind in one.kinds}

@atexit.register
def report():
    known = kinds()
    for module in pkgutil.walk_packages(treadle_core.__path__, "treadle_core."):
        if ".migrations." not in module.name:
            importlib.import_module(module.name)
    print("Unknown:", *sorted(kinds() - known))
"""


@pytest.mark.parametrize(
    ("program", "unknown"),
    [
        ("import treadle_core.fork_server", []),
        ("from treadle_bot.cli.entry_point import start; start()", ["Forge.github"]),
    ],
)
def test_a_process_knows_every_kind_of_value_that_it_reads(tmp_path, program, unknown):
    command = [sys.executable, "-c", UNKNOWN_KINDS + program, "list"]

    ran = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True)

    assert ran.stdout.split("Unknown:")[1].split() == unknown
