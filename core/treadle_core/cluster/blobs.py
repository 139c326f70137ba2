"""A loop's files in the database, for machines that share no disk. A blob never changes."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, select, text

from treadle_core.store.database import Database
from treadle_core.store.tables import blobs

_PUT = text(f"""
    INSERT INTO {blobs.name} (owner, name, content) VALUES (:owner, :name, :content)
    ON CONFLICT DO NOTHING
""")


@dataclass(frozen=True)
class BlobStore:
    """Each call borrows a connection of its own, so that none is held while git works."""

    database: Database
    owner: str

    def put(self, name: str, content: bytes) -> None:
        with self.database.reading() as connection:
            connection.execute(_PUT, {"owner": self.owner, "name": name, "content": content})

    def names(self, start: str = "") -> list[str]:
        """In the order in which they came."""
        found = select(blobs.c.name).where(self._starting(start)).order_by(blobs.c.id)
        with self.database.reading() as connection:
            return list(connection.scalars(found))

    def get(self, name: str) -> bytes:
        """Empty if it has been dropped."""
        named = (blobs.c.owner == self.owner, blobs.c.name == name)
        with self.database.reading() as connection:
            return connection.scalar(select(blobs.c.content).where(*named)) or b""

    def drop(self, start: str) -> None:
        with self.database.reading() as connection:
            connection.execute(delete(blobs).where(self._starting(start)))

    def _starting(self, start: str) -> ColumnElement[bool]:
        return (blobs.c.owner == self.owner) & blobs.c.name.startswith(start, autoescape=True)
