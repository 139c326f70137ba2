"""What commands set up before their work: the engine, logging, and the handling of signals."""

import asyncio
import errno
import getpass
import logging
import os
import signal
from collections.abc import Awaitable
from contextlib import suppress

from treadle_core.app import open_engine
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.logs import JsonLines
from treadle_core.origin import Origin, act_for
from .screen import Screen


def terminal_engine(screen: Screen, *, despite_errors: bool = False) -> Engine:
    """The engine, acting for the person at this terminal."""
    engine = open_engine(os.environ, despite_errors=despite_errors)
    screen.mask = engine.settings.last_good().mask
    for warning in engine.warnings():
        screen.remark(warning)
    act_for(Origin(user=login()))
    return engine


def login() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"


def log_as_json(engine: Engine) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(lambda text: engine.settings.last_good().mask(text)))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("treadle_core", "treadle_bot"):
        logging.getLogger(package).setLevel(logging.INFO)


def until_signalled(work: Awaitable[None]) -> None:
    """Run a server until Ctrl-C or SIGTERM, and let it tidy up."""

    async def main() -> None:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    try:
        asyncio.run(main())
    except Exception as failure:
        cause = failure
        while isinstance(cause, ExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, OSError) and cause.errno in (errno.EADDRINUSE, errno.EADDRNOTAVAIL):
            raise Refused(f"Treadle cannot listen there: {cause.strerror}.") from None
        raise cause from None
