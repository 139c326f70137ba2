"""Passes HTTP requests on one by one, which is how a mirror's credential is added outside."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from treadle_core.config.hosts import Host
from .registry_directory import Directory

_FOR_ONE_HOP = frozenset(
    (
        *("connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer"),
        *("transfer-encoding", "upgrade", "expect", "host"),
    )
)
# A session is as good as the credential that opened it.
_FOR_THE_OWNER = frozenset(("set-cookie", "authorization"))
_PATIENCE = aiohttp.ClientTimeout(sock_connect=30, sock_read=600)


class Forwarder:
    def __init__(self, registries: Directory, on_learned: Callable[[], Awaitable[None]]) -> None:
        self._registries = registries
        self._on_learned = on_learned
        self._session = aiohttp.ClientSession(
            timeout=_PATIENCE,
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept-encoding", "content-type"),
        )

    async def close(self) -> None:
        await self._session.close()

    async def serve(self, origin: str | None, inner: socket.socket) -> None:
        """Until the sandbox closes the connection. With no `origin`, each request names its own."""
        name = URL(origin).raw_host if origin and origin.startswith("https:") else None
        events = asyncio.get_running_loop()
        closed: asyncio.Future[None] = events.create_future()
        server = web.Server(partial(self._forward, origin), handler_cancellation=True)
        transport, _ = await events.connect_accepted_socket(
            partial(_Connection, server, closed),
            inner,
            ssl=self._registries.certificates.identity(name) if name else None,
        )
        try:
            await closed
        finally:
            transport.abort()

    async def _forward(self, origin: str | None, request: web.BaseRequest) -> web.StreamResponse:
        origin = origin or str(URL(request.raw_path).origin())
        host = Host.parse(origin)
        url = URL(f"{origin}/{request.rel_url.raw_path_qs.removeprefix('/')}", encoded=True)
        headers, upstream = _without(_FOR_ONE_HOP, request.headers), self._registries.upstream
        # Reading is all that installing needs. With more, an agent could publish.
        is_a_read = request.method in ("GET", "HEAD")
        credential = self._registries.credential_for(str(url)) if is_a_read else None
        if credential:
            headers["authorization"] = credential
        real = URL(self._registries.with_its_token(str(url)), encoded=True) if is_a_read else url
        is_an_index, is_signed_in = (
            self._registries.lists_downloads(str(url)),
            credential or real != url,
        )
        if is_an_index or is_signed_in:
            headers["accept-encoding"] = "identity"
        try:
            answer = await self._session.request(
                request.method,
                real,
                headers=headers,
                data=request.content if request.body_exists else None,
                allow_redirects=False,
                proxy=upstream.proxy_for(host, is_plain=url.scheme == "http"),
                ssl=upstream.trust(host),
            )
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = f"Treadle's proxy could not reach {host}: {type(error).__name__}\n"
            return web.Response(status=502, text=reason)
        async with answer:
            withheld = _FOR_ONE_HOP | (_FOR_THE_OWNER if is_signed_in else frozenset())
            response = web.StreamResponse(
                status=answer.status, headers=_without(withheld, answer.headers)
            )
            page = await answer.read() if is_an_index or answer.status >= 300 else b""
            self._registries.learn(str(url), page, redirect := answer.headers.get("location"))
            if redirect:
                response.headers["location"] = self._registries.without_secrets(
                    redirect.encode()
                ).decode()
            await self._on_learned()
            await response.prepare(request)
            await response.write(self._registries.without_secrets(page))
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
        return response


class _Connection(web.RequestHandler):
    def __init__(self, server: web.Server, closed: asyncio.Future[None]) -> None:
        super().__init__(server, loop=closed.get_loop(), auto_decompress=False)
        self._closed = closed

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        if not self._closed.done():
            self._closed.set_result(None)


def _without(names: frozenset[str], headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict(
        (name, value) for name, value in headers.items() if name.lower() not in names
    )
