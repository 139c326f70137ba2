"""The local Slack: puts its parts together, and serves them on loopback."""

import socket
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

from aiohttp import web
from aiohttp.typedefs import Handler

from .api.chat import Chat
from .api.conversations import Conversations
from .api.files import Files
from .api.method import Method
from .api.responses import Responses
from .api.router import ApiRouter, RateLimits
from .api.users import Users
from .api.views import Triggers, Views
from .delivery.dispatcher import Dispatcher
from .delivery.events import Events, UserActions
from .delivery.interactions import Interactions
from .delivery.socket_mode import SocketMode
from .page.actions import PageActions
from .page.routes import WebPage
from .protocol import OPERATOR, AppGrant
from .state_file import StateFile
from .workspace import SlackWorkspace

ADDRESS = "127.0.0.1"
MAX_BODY_BYTES = 2 * 1024 * 1024


class LocalSlack:
    """One workspace with one app installed. It serves for the length of an `async with`."""

    api_url: str
    page_url: str
    make_router: Callable[[AppGrant, list[Method], RateLimits], ApiRouter] = ApiRouter

    def __init__(
        self,
        scopes: Iterable[str],
        events: Iterable[str] = ("app_mention",),
        *,
        shortcuts: Mapping[str, str] | None = None,
        port: int = 0,
        banner: str | None = None,
        state_file: Path | None = None,
        rate_limits: bool = True,
    ) -> None:
        self.app = AppGrant(tuple(scopes), tuple(events), dict(shortcuts or {}))
        self.workspace = SlackWorkspace()
        self.workspace.dm(OPERATOR)
        self._port = port
        self._banner = banner
        self._state_file = state_file
        self._limits = RateLimits(enforced=rate_limits)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            bound = stack.enter_context(socket.create_server((ADDRESS, self._port)))
            if self._state_file:
                await stack.enter_async_context(StateFile(self._state_file, self.workspace).kept())
            routes = self._assemble(f"http://{ADDRESS}:{bound.getsockname()[1]}")
            stack.push_async_callback(self.dispatcher.close)
            await stack.enter_async_context(_serving(bound, routes))
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._running.aclose()

    def _assemble(self, origin: str) -> list[web.RouteDef]:
        workspace, app = self.workspace, self.app
        workspace.origin, triggers = origin, Triggers()
        files, responses = Files(workspace, app), Responses(workspace)
        self.sockets = SocketMode(origin)
        self.dispatcher = Dispatcher(self.sockets, self.sockets.arrivals)
        self.user_actions = UserActions(workspace, Events(workspace, app, self.dispatcher))
        self.interactions = Interactions(workspace, app, self.dispatcher, responses, triggers)
        methods = [
            *self.sockets.methods(),
            *Chat(workspace, app, self._limits).methods(),
            *Conversations(workspace, app).methods(),
            *Views(workspace, triggers).methods(),
            *Users(workspace).methods(),
            *files.methods(),
        ]
        self.router = self.make_router(app, methods, self._limits)
        actions = PageActions(workspace, self.user_actions, self.interactions)
        page = WebPage(workspace, actions, self._banner, app.shortcuts)
        self.api_url, self.page_url = f"{origin}/api/", origin + page.path
        parts = (self.router, files, responses, self.sockets, page)
        return [route for part in parts for route in part.routes()]


@web.middleware
async def _own_host_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web site can point its own name at this address. Any port will do, for tunnels."""
    if request.headers.get("Host", "").partition(":")[0] not in (ADDRESS, "localhost"):
        raise web.HTTPForbidden(text=f"Open this page as {ADDRESS} or localhost.")
    return await handler(request)


@asynccontextmanager
async def _serving(bound: socket.socket, routes: Iterable[web.RouteDef]) -> AsyncIterator[None]:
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
