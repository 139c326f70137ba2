"""A loop's files in the database, for machines that share no disk. A parcel never changes."""

from sqlalchemy import Connection, delete, select, text

from treadle_core.store.tables import parcels

_PUT = text(f"""
    INSERT INTO {parcels.name} (owner, name, content) VALUES (:owner, :name, :content)
    ON CONFLICT DO NOTHING
""")


class Parcels:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def put(self, owner: str, name: str, content: bytes) -> None:
        self._connection.execute(_PUT, {"owner": owner, "name": name, "content": content})

    def names(self, owner: str, start: str = "") -> list[str]:
        """In the order in which they came."""
        own = (parcels.c.owner == owner, parcels.c.name.startswith(start, autoescape=True))
        found = select(parcels.c.name).where(*own).order_by(parcels.c.id)
        return list(self._connection.scalars(found))

    def get(self, owner: str, name: str) -> bytes | None:
        found = select(parcels.c.content).where(parcels.c.owner == owner, parcels.c.name == name)
        content: bytes | None = self._connection.scalar(found)
        return content

    def drop(self, owner: str, start: str) -> None:
        own = (parcels.c.owner == owner, parcels.c.name.startswith(start, autoescape=True))
        self._connection.execute(delete(parcels).where(*own))
