"""The store as one file in the home folder."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event

from treadle_core.disk_space import make_room
from treadle_core.errors import StoreUnavailable
from treadle_core.locks import Lock
from treadle_core.text import one_line
from .database import Database

_BUSY_TIMEOUT_S = 10
_ADVICE = {
    "locked": "Another program is holding it. Close that, and try again.",
    "full": "Free some disk space, and try again.",
    "I/O": "The disk may be full. Free some space, and try again.",
    "readonly": "Run Treadle as the user who owns that file.",
    "unable to open": "Run Treadle as the user who owns that file.",
}


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self.path = path
        make_room(path.parent)
        engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_TIMEOUT_S},
            max_overflow=-1,
        )
        event.listen(engine, "connect", _configure)
        super().__init__(str(path), engine)

    def probe(self) -> None:
        """On a new connection: one from the pool answers from its cache after the file has gone."""
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as connection:
                connection.execute("SELECT 1 FROM loops LIMIT 1").fetchall()
        except sqlite3.Error as error:
            raise StoreUnavailable(f"The database cannot be read: {error}.") from None

    def damage(self) -> str | None:
        with self.reading() as connection:
            verdict = str(connection.exec_driver_sql("PRAGMA quick_check(1)").scalar())
        return None if verdict == "ok" else one_line(verdict, 200)

    def copy_to(self, target: Path) -> None:
        with closing(sqlite3.connect(self.path)) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)

    def _begin(self, connection: Connection) -> None:
        make_room(self.path.parent)
        # A transaction that began by reading could not wait for its turn to write.
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _unavailable(self, error: BaseException) -> StoreUnavailable:
        advice = next((fix for sign, fix in _ADVICE.items() if sign in str(error)), None)
        message = f"The database {self.path} cannot be used: {error}."
        return StoreUnavailable(f"{message} {advice or 'Restore it from a backup.'}")

    @contextmanager
    def _migrating(self) -> Iterator[Connection]:
        with Lock.wait_for(self.path.with_suffix(".lock")):
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            self.path.chmod(0o600)
            with self.writing() as connection:
                yield connection


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
