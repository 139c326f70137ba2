"""A backup of a shared database, which holds every loop's commits as well."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from psycopg.conninfo import make_conninfo

from treadle_core.errors import Refused
from treadle_core.store.database import Database
from treadle_core.store.postgres import Postgres
from treadle_core.text import one_line


def dump(database: Database, env: Mapping[str, str], target: Path) -> None:
    assert isinstance(database, Postgres)
    if not (program := shutil.which("pg_dump", path=env.get("PATH"))):
        raise Refused("A backup of Postgres needs `pg_dump` on PATH. Install its client programs.")
    settings = dict(database.settings)
    # In the environment, because anyone on this machine can read a command line.
    secret = {"PGPASSWORD": settings.pop("password")} if "password" in settings else {}
    own = {
        name: value
        for name, value in env.items()
        if name.startswith("PG") or name in ("HOME", "PATH")
    }
    options = ("--format=custom", "--no-owner", "--no-password", f"--file={target}")
    done = subprocess.run(
        [program, *options, make_conninfo(**settings)],
        env=own | secret,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise Refused(f"No backup was made: {one_line(done.stderr, 500)}")
