"""The page's routes. All lie under a secret path, so relative links carry the secret."""

import asyncio
from contextlib import suppress
from importlib import resources
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler

from treadle_bot.demo.slack_server.api.router import read_body
from treadle_bot.demo.slack_server.delivery.dispatcher import NotAcknowledged
from treadle_bot.demo.slack_server.protocol import Refusal, is_secret, new_secret
from treadle_bot.demo.slack_server.workspace import SlackWorkspace
from .actions import PageAction, PageActions, Problem
from .feed import Feed, visible_messages

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
CONTENT_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
WRONG_LINK = "This link does not open the page. Use the one that Treadle printed when it started."
# Room for the page's 10 MB of files, in base64.
MAX_ACTION_BYTES = 14_000_000


class WebPage:
    def __init__(
        self,
        workspace: SlackWorkspace,
        actions: PageActions,
        banner: str | None,
        shortcuts: dict[str, str],
    ) -> None:
        self._workspace = workspace
        self._actions = actions
        self._banner = banner
        self._shortcuts = shortcuts
        self._secret = new_secret()
        self.path = f"/page/{self._secret}/"

    def routes(self) -> list[web.RouteDef]:
        table: list[tuple[str, str, Handler]] = [
            ("GET", "", self._add_slash),
            ("GET", "/", self._static),
            ("GET", "/static/{name}", self._static),
            ("GET", "/feed", self._feed),
            ("GET", "/files/{id}", self._download),
            *(
                ("POST", f"/{name}", _handler(act))
                for name, act in self._actions.by_route().items()
            ),
        ]
        return [
            web.route(method, "/page/{secret}" + path, self._guarded(handler))
            for method, path, handler in table
        ]

    def _guarded(self, handler: Handler) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            if not is_secret(request.match_info["secret"], self._secret):
                raise web.HTTPNotFound(text=WRONG_LINK)
            try:
                response = await handler(request)
            except (NotAcknowledged, Problem) as problem:
                response = _problem(str(problem))
            except Refusal as refusal:
                response = _problem(f"That was refused: {refusal.error}.")
            if not response.prepared:
                response.headers.update(HEADERS)
            return response

        return guarded

    async def _add_slash(self, request: web.Request) -> web.Response:
        raise web.HTTPFound(self.path)

    async def _static(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        for file in (resources.files(__package__) / "static").iterdir():
            if file.name == name:
                content_type = CONTENT_TYPES[PurePath(name).suffix]
                return web.Response(
                    body=file.read_bytes(), content_type=content_type, charset="utf-8"
                )
        raise web.HTTPNotFound

    async def _feed(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        pusher = asyncio.create_task(self._push_updates(socket))
        try:
            await socket.receive()  # The page sends nothing, so this is its goodbye.
        finally:
            pusher.cancel()
        return socket

    async def _push_updates(self, socket: web.WebSocketResponse) -> None:
        feed = Feed(self._workspace, self._banner, self._shortcuts)
        changes = self._workspace.changes
        with suppress(ConnectionError):
            while True:
                count = changes.count
                await socket.send_json(feed.next_update())
                await changes.after(count)

    async def _download(self, request: web.Request) -> web.Response:
        messages = visible_messages(self._workspace).values()
        files = {file.id: file for message in messages for file in message.files}
        file = files.get(request.match_info["id"])
        if file is None:
            raise web.HTTPNotFound
        return web.Response(body=file.content, headers=file.download_headers)


def _handler(action: PageAction) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        await action(await read_body(request.clone(client_max_size=MAX_ACTION_BYTES)))
        return web.json_response({})

    return handle


def _problem(text: str) -> web.Response:
    return web.json_response({"problem": text}, status=400)
