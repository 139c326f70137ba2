"""Full-text search within one project. Both databases rank by BM25, and newer rows win ties."""

import hashlib
from collections.abc import Iterator
from typing import Literal

from sqlalchemy import Connection, text

from .text_heuristics import terms

IndexedTable = Literal["memories", "lessons"]

_MOST_TERMS = 16
_PREFIX_DIGITS = 13


class Fts5Index:
    def __init__(self, connection: Connection, indexed: IndexedTable) -> None:
        self._connection = connection
        self._indexed = indexed
        self._table = f"{indexed}_index"

    def put(self, row: int, project: str, content: str) -> None:
        """Each word gets its project's prefix, so that no search can leave the project."""
        words = " ".join(_prefixed(project, content))
        put = text(f"INSERT OR REPLACE INTO {self._table} (rowid, words) VALUES (:row, :words)")
        self._connection.execute(put, {"row": row, "words": words})

    def search(self, project: str, query: str, most: int) -> list[int]:
        words = " OR ".join(f'"{word}"' for word in _prefixed(project, query)[:_MOST_TERMS])
        find = text(
            f"SELECT rowid FROM {self._table} WHERE {self._table} MATCH :words "
            "ORDER BY rank, rowid DESC LIMIT :most"
        )
        return list(self._connection.scalars(find, {"words": words, "most": most})) if words else []

    def entries(self) -> Iterator[tuple[int, str, str]]:
        """What was put: each row, its project and its words."""
        listed = (
            f"SELECT id, project, words FROM {self._indexed} JOIN {self._table} i ON id = i.rowid"
        )
        for row, project, words in self._connection.execute(text(listed)):
            yield row, project, " ".join(word[_PREFIX_DIGITS:] for word in words.split())


class PostgresIndex:
    # Its own ranking does not know which words are rare. 1.2 and 0.75 are BM25's usual constants.
    _SEARCH = """
        WITH corpus AS MATERIALIZED (
            SELECT count(*) AS rows, avg(size) AS size FROM {table} WHERE project = :project
        ), hits AS (
            SELECT id, size, count(*) OVER (PARTITION BY lexeme) AS matches
            FROM unnest(to_tsvector('english', :words)) AS term
            CROSS JOIN LATERAL (
                SELECT id, size FROM {table}
                WHERE words @@ CAST(quote_literal(lexeme) AS tsquery) AND project = :project
                OFFSET 0
            ) AS hit
        )
        SELECT id FROM hits, corpus GROUP BY id
        ORDER BY sum(
            ln(1 + CAST(rows - matches + 0.5 AS float) / (matches + 0.5))
            / (1 + 1.2 * (0.25 + 0.75 * hits.size / CAST(corpus.size AS float)))
        ) DESC, id DESC
        LIMIT :most
    """
    _PUT = """
        INSERT INTO {table} VALUES (:row, :project, :size, to_tsvector('english', :words))
        ON CONFLICT (id) DO UPDATE SET size = excluded.size, words = excluded.words
    """

    def __init__(self, connection: Connection, indexed: IndexedTable) -> None:
        self._connection = connection
        self._table = f"{indexed}_index"

    def put(self, row: int, project: str, content: str) -> None:
        words = _words(content)
        entry = {"row": row, "project": project, "size": len(words), "words": " ".join(words)}
        self._connection.execute(text(self._PUT.format(table=self._table)), entry)

    def search(self, project: str, query: str, most: int) -> list[int]:
        asked = {"project": project, "words": " ".join(_words(query)[:_MOST_TERMS]), "most": most}
        return list(self._connection.scalars(text(self._SEARCH.format(table=self._table)), asked))


def index_of(connection: Connection, indexed: IndexedTable) -> Fts5Index | PostgresIndex:
    index = Fts5Index if connection.dialect.name == "sqlite" else PostgresIndex
    return index(connection, indexed)


def _words(content: str) -> list[str]:
    return [word for word in dict.fromkeys(terms(content)) if len(word) <= 40]


def _prefixed(project: str, content: str) -> list[str]:
    # Digits, which the stemmer takes for consonants and leaves alone.
    number = int.from_bytes(hashlib.sha256(project.encode()).digest()[:5])
    prefix = str(number).zfill(_PREFIX_DIGITS)
    return [prefix + word for word in _words(content)]
