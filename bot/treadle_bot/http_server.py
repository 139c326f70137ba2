"""Serves an aiohttp application on a port, with a clear refusal if that is taken."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from treadle_core.errors import Refused


@asynccontextmanager
async def listening(
    app: web.Application, host: str, port: int, *, name: str, options: str
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise Refused(
                f"{name} cannot listen on {host}:{port}: {error}. Give another {options}."
            ) from None
        yield
    finally:
        await runner.cleanup()
