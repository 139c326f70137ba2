import subprocess
import sys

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
