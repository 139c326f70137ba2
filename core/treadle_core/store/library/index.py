"""Full-text search within one project."""

import hashlib
from typing import Literal

from sqlalchemy import Connection, text

from treadle_core.learning.wording import terms

Shelf = Literal["memories", "lessons"]

_MOST_TERMS = 16


class Index:
    def __init__(self, connection: Connection, shelf: Shelf) -> None:
        self._connection = connection
        self._table = f"{shelf}_index"

    def put(self, row: int, project: str, content: str) -> None:
        """Each word is stored with its project's mark, so that no search can leave the project."""
        words = " ".join(_marked(project, content))
        put = text(f"INSERT OR REPLACE INTO {self._table} (rowid, words) VALUES (:row, :words)")
        self._connection.execute(put, {"row": row, "words": words})

    def search(self, project: str, query: str, most: int) -> list[int]:
        """The best matches by BM25. Newer ones win ties."""
        words = " OR ".join(f'"{word}"' for word in _marked(project, query)[:_MOST_TERMS])
        find = text(
            f"SELECT rowid FROM {self._table} WHERE {self._table} MATCH :words "
            "ORDER BY rank, rowid DESC LIMIT :most"
        )
        return list(self._connection.scalars(find, {"words": words, "most": most})) if words else []


def _marked(project: str, content: str) -> list[str]:
    # Digits, which the stemmer takes for consonants and leaves alone.
    mark = str(int.from_bytes(hashlib.sha256(project.encode()).digest()[:5])).zfill(13)
    return [mark + word for word in dict.fromkeys(terms(content)) if len(word) <= 40]
