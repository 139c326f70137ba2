"""Connections and transactions, and bringing the schema up to date, whatever the database."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect
from sqlalchemy.exc import DBAPIError, IntegrityError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from treadle_core.errors import Refused, StoreUnavailable

SCHEMA = "0005"
MIGRATIONS = Path(__file__).parent / "migrations"


class Database(ABC):
    """There is one writer at a time, so the rules never meet a loop that is changing."""

    def __init__(self, name: str, engine: Engine) -> None:
        self.name = name
        self._engine = engine
        # Threads do better to queue here than each to hold a connection while it waits.
        self._one_writer = threading.Lock()
        if self._schema() != SCHEMA:
            self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Each statement stands alone."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            raise self._unavailable(error.orig or error) from None
        except PoolTimeout as error:
            raise self._unavailable(error) from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._one_writer, self.reading() as connection:
            self._begin(connection)
            yield connection
            connection.commit()

    def close(self) -> None:
        self._engine.dispose()

    async def without_blocking(self, quick_read: Callable[[], bool]) -> bool:
        """For a file, which answers at once."""
        return quick_read()

    def damage(self) -> str | None:
        """What is broken in it, where Treadle can tell."""
        return None

    def needs_no_password(self) -> bool:
        """Whether anyone who can reach it over the network is let in."""
        return False

    @abstractmethod
    def probe(self) -> None:
        """Raises `StoreUnavailable` unless it can be read now."""

    @abstractmethod
    def _begin(self, connection: Connection) -> None:
        """Open a transaction, once all other writers have finished."""

    @abstractmethod
    def _unavailable(self, error: BaseException) -> StoreUnavailable: ...

    @abstractmethod
    @contextmanager
    def _migrating(self) -> Iterator[Connection]:
        """A transaction that no other process which starts at this moment can disturb."""

    def _schema(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        # Imported here, because it would add a quarter of a second to every command.
        from alembic import command, config, util

        with self._migrating() as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            try:
                command.upgrade(settings, "head")
            except util.CommandError:
                raise Refused(f"A newer Treadle made {self.name}. Upgrade this one.") from None
