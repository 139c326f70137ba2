"""Which database an installation uses."""

import re
from collections.abc import Mapping

from treadle_core.config.home import Home
from treadle_core.errors import Refused
from .database import Database
from .sqlite import SQLite

URL = "TREADLE_DATABASE_URL"


def open_database(home: Home, env: Mapping[str, str]) -> Database:
    if not (url := env.get(URL, "").strip()):
        return SQLite(home.database)
    if not re.match(r"(?i)postgres(ql)?(\+\w+)?://", url):
        raise Refused(f"{URL} must start with postgresql://. Unset it to use SQLite.")
    try:
        from .postgres import Postgres
    except ImportError:
        raise Refused(
            f"{URL} is set, but Treadle was installed without its extra `postgres`. "
            'In its clone, run `pip install ".[postgres]"`.'
        ) from None
    return Postgres(url)
