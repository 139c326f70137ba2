"""Full-text search within one project, in a time that does not grow with the project."""

import hashlib
import math
from collections import Counter
from typing import Literal

from sqlalchemy import Connection, text

from treadle_core.learning.wording import terms

Shelf = Literal["memories", "lessons"]

_MOST_TERMS = 16
# bm25() reads every match of every term. A term's newest matches are enough to rank by.
_MATCHES_PER_TERM = 100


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
        """Rows that share the most and the rarest words with the query. Newer ones win ties."""
        find = text(
            f"SELECT rowid FROM {self._table} WHERE {self._table} MATCH :word "
            f"ORDER BY rowid DESC LIMIT {_MATCHES_PER_TERM}"
        )
        newest = self._connection.scalar(text(f"SELECT max(id) FROM {self._table}_content")) or 0
        scores: Counter[int] = Counter()
        for word in _marked(project, query)[:_MOST_TERMS]:
            rows = list(self._connection.scalars(find, {"word": f'"{word}"'}))
            searched = newest - rows[-1] + 1 if len(rows) == _MATCHES_PER_TERM else newest
            rarity = round(1_000 * math.log(1 + searched / max(1, len(rows))))
            scores.update(dict.fromkeys(rows, rarity))
        return sorted(scores, key=lambda row: (-scores[row], -row))[:most]


def _marked(project: str, content: str) -> list[str]:
    # Digits, which the stemmer takes for consonants and leaves alone.
    mark = str(int.from_bytes(hashlib.sha256(project.encode()).digest()[:5])).zfill(13)
    return [mark + word for word in dict.fromkeys(terms(content)) if len(word) <= 40]
