"""The SQLite file: connections, transactions, and bringing its schema up to date."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect
from sqlalchemy.exc import DatabaseError, IntegrityError

from treadle_core.locks import Lock
from treadle_core.refusal import Refused

SCHEMA = "0003"
MIGRATIONS = Path(__file__).parent / "migrations"
_BUSY_TIMEOUT_S = 10
_ADVICE = {
    "locked": "Another program is holding it. Close that, and try again.",
    "full": "Free some disk space, and try again.",
    "I/O": "The disk may be full. Free some space, and try again.",
    "readonly": "Run Treadle as the user who owns that file.",
    "unable to open": "Run Treadle as the user who owns that file.",
}


class StoreUnavailable(Refused):
    """Nothing was changed, and the same request may work later."""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _BUSY_TIMEOUT_S},
            max_overflow=-1,
        )
        # SQLite makes a second writer sleep and retry. Threads do better to queue.
        self._one_writer = threading.Lock()
        event.listen(self._engine, "connect", _configure)
        if self._schema() != SCHEMA:
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            cause = str(error.orig)
            advice = next((fix for sign, fix in _ADVICE.items() if sign in cause), "")
            message = f"The database {self.path} cannot be used: {cause}."
            raise StoreUnavailable(f"{message} {advice or 'Restore it from a backup.'}") from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._one_writer, self.reading() as connection:
            # A transaction that began by reading could not wait for its turn to write.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def copy_to(self, target: Path) -> None:
        with closing(sqlite3.connect(self.path)) as live, closing(sqlite3.connect(target)) as copy:
            live.backup(copy)

    def close(self) -> None:
        self._engine.dispose()

    def _schema(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        # Imported here, because it would add a quarter of a second to every command.
        from alembic import command, config, util

        with Lock.wait_for(self.path.with_suffix(".lock")):
            with self.reading() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            self.path.chmod(0o600)
            with self.writing() as connection:
                settings = config.Config(attributes={"connection": connection})
                settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
                try:
                    command.upgrade(settings, "head")
                except util.CommandError:
                    raise Refused(f"A newer Treadle made {self.path}. Upgrade this one.") from None


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")
