"""The store in Postgres, for several machines."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine, inspect

from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.text import one_line
from .database import Database

# So that a connection whose other end has vanished fails in seconds, not in many minutes.
_IMPATIENT: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
    "application_name": "treadle",
}
_WRITERS_LOCK = int.from_bytes(b"treadle")
# A machine that is cut off while it holds the lock must not hold up the rest for long.
_BEGIN = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5s';
    SET LOCAL lock_timeout = '60s';
    SELECT pg_advisory_xact_lock({_WRITERS_LOCK})
"""


class Postgres(Database):
    def __init__(self, url: str) -> None:
        given = _parts_of(url)
        self.settings: dict[str, Any] = {**_IMPATIENT, **given}
        engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(**self.settings),
            isolation_level="AUTOCOMMIT",
            pool_pre_ping=True,
            pool_size=4,
            max_overflow=8,
        )
        super().__init__(
            f"{given.get('dbname', '')} on {given.get('host', 'this machine')}", engine
        )

    def probe(self) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("SELECT 1 FROM loops LIMIT 1")

    async def without_blocking(self, quick_read: Callable[[], bool]) -> bool:
        return await asyncio.to_thread(quick_read)

    def needs_no_password(self) -> bool:
        with self.reading() as connection:
            link = driver_of(connection).pgconn
            return not (link.used_password or "sslcert" in self.settings)

    @contextmanager
    def writing_at_length(self) -> Iterator[Connection]:
        with self.writing() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '10min'")
            yield connection

    def _begin(self, connection: Connection) -> None:
        connection.exec_driver_sql(_BEGIN)

    def _unavailable(self, error: BaseException) -> StoreUnavailable:
        cause = one_line(str(error).partition("\n")[0], 300).rstrip(".")
        return StoreUnavailable(
            f"The database {self.name} cannot be used: {cause}. "
            "Check that Postgres is up, and TREADLE_DATABASE_URL."
        )

    @contextmanager
    def _migrating(self) -> Iterator[Connection]:
        # Imported here, because only a first start and a job's dispatch need it.
        from procrastinate.schema import SchemaManager

        with self.writing_at_length() as connection:
            if not inspect(connection).has_table("procrastinate_jobs"):
                driver_of(connection).execute(SchemaManager.get_schema())
            yield connection


def _parts_of(url: str) -> dict[str, Any]:
    with suppress(psycopg.Error):
        given = conninfo_to_dict(re.sub(r"^\w+(\+\w+)?://", "postgresql://", url))
        # A password with a bare / or @ in it is read as a port, a host or the database's name.
        has_a_port = re.fullmatch(r"[\d,]*", str(given.get("port", "")))
        if has_a_port and "@" not in f"{given.get('host')}{given.get('dbname')}":
            return given
    # Without libpq's own words, which quote the password.
    raise Refused(
        "TREADLE_DATABASE_URL cannot be read. Write it as postgresql://USER:PASSWORD@HOST/NAME. "
        "In the password, write %40 for @, %2F for / and %25 for %."
    )


def driver_of(connection: Connection) -> psycopg.Connection[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver
