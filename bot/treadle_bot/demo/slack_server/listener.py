"""Serves routes on loopback."""

import socket
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler

ADDRESS = "127.0.0.1"
MAX_BODY_BYTES = 2 * 1024 * 1024


@web.middleware
async def _own_host_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web site can point its own name at this address. Any port will do, for tunnels."""
    if request.headers.get("Host", "").partition(":")[0] not in (ADDRESS, "localhost"):
        raise web.HTTPForbidden(text=f"Open this page as {ADDRESS} or localhost.")
    return await handler(request)


@asynccontextmanager
async def serving(bound: socket.socket, routes: Iterable[web.RouteDef]) -> AsyncIterator[None]:
    app = web.Application(middlewares=[_own_host_only], client_max_size=MAX_BODY_BYTES)
    app.add_routes(routes)
    # No access log, because paths hold secrets. No grace, because sockets never finish.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.SockSite(runner, bound).start()
        yield
    finally:
        await runner.cleanup()
