"""An ordinary HTTP proxy that adds credentials, where the network is not closed."""

import asyncio
import base64
import secrets
import socket
from contextlib import suppress
from functools import partial

from treadle_core.config.hosts import Host
from .firewall import Firewall
from .relay import Relay, peek

_END = b"\r\n\r\n"
_ESTABLISHED = b"HTTP/1.1 200 OK\r\n\r\n"
_ASK_FOR_LOGIN = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm=treadle\r\n"
    b"Connection: close\r\nContent-Length: 0\r\n\r\n"
)


class MirrorProxy:
    """Any user of this machine can connect to it, so it has a password that lasts for one run."""

    def __init__(self, direct: str) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        login = f"treadle:{secrets.token_hex(16)}"
        self._login = base64.b64encode(login.encode())
        address = f"http://{login}@127.0.0.1:{self._listener.getsockname()[1]}"
        variables = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
        self.variables = variables | {name.upper(): value for name, value in variables.items()}

    @classmethod
    def needed_by(cls, firewall: Firewall) -> "MirrorProxy | None":
        mirrors = firewall.registries.with_credentials
        if not (firewall.is_open and (mirrors or firewall.registries.proxy_has_a_password)):
            return None
        return cls(direct="" if any(m.is_loopback for m in mirrors) else "localhost,127.0.0.1,::1")

    async def serve(self, relay: Relay) -> None:
        await relay.accept(self._listener, partial(self._carry, relay))

    async def _carry(self, relay: Relay, inner: socket.socket) -> None:
        events, seen = asyncio.get_running_loop(), await peek(inner, lambda sent: _END in sent)
        head = seen.partition(_END)[0] + _END
        if self._login not in head:
            await events.sock_recv(inner, len(head))
            await events.sock_sendall(inner, _ASK_FOR_LOGIN)
            return
        with suppress(ValueError):
            method, target, _ = head.decode("latin-1").split(maxsplit=2)
            if method == "CONNECT":
                await events.sock_recv(inner, len(head))
                await events.sock_sendall(inner, _ESTABLISHED)
                await relay.carry(Host.parse(target), inner)
            else:
                await relay.forward(None, inner)
