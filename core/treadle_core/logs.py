"""Log lines that say which loop and which conversation they are about, and hold no secret."""

import json
import logging
from collections.abc import Callable
from contextvars import ContextVar
from datetime import UTC, datetime

from treadle_core.errors import StoreUnavailable
from treadle_core.origin import known_origin

current_loop: ContextVar[str | None] = ContextVar("loop", default=None)


class JsonLines(logging.Formatter):
    def __init__(self, mask: Callable[[str], str]) -> None:
        super().__init__()
        self._mask = mask

    def format(self, record: logging.LogRecord) -> str:
        origin = known_origin()
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._mask(super().format(record)),
            "loop": getattr(record, "loop", None) or current_loop.get(),
            "origin": origin.model_dump(exclude_none=True) if origin else None,
        }
        return json.dumps({key: value for key, value in line.items() if value is not None})


def log_retry(log: logging.Logger, what: str, error: Exception) -> None:
    """With a traceback, unless the database or the disk is to blame."""
    log.error("%s: %s", what, error, exc_info=not isinstance(error, StoreUnavailable | OSError))
