"""Errors after which a driver or a worker simply tries again."""

import logging

from treadle_core.store.database import StoreUnavailable


def log_setback(log: logging.Logger, what: str, error: Exception) -> None:
    """With a traceback, unless the database or the disk is to blame."""
    log.error("%s: %s", what, error, exc_info=not isinstance(error, StoreUnavailable | OSError))
