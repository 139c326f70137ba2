"""Sends one request on to the provider, and its reply back to the agent."""

import asyncio
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import aiohttp
from aiohttp import web

from treadle_core.agents.account import Account
from treadle_core.agents.protocol import Reservation
from treadle_core.config.hosts import Host
from treadle_core.loop.outcomes import Outage
from treadle_core.masking import MASK, real_secrets
from treadle_core.sandbox.network.upstream import Upstream
from .dialect import Dialect, Reply
from .faults import NO_MODEL, ProviderError, diagnose
from .meter import CostMeter

_ASKED = (
    *("anthropic-", "x-stainless-", "x-app", "x-claude-", "openai-beta", "x-codex-", "originator"),
    *("session_id", "session-id", "x-goog-api-client", "user-agent", "content-type"),
)
_ANSWERED = (
    *("anthropic-ratelimit-", "x-ratelimit-", "retry-after", "request-id", "x-request-id"),
    *("x-should-retry", "x-codex-", "content-type"),
)
_ABOUT_THE_ALLOWANCE = re.compile(rb"(?i)max_?(completion|output)?_?tokens")
_CHARGE_EVERY_S = 1
_BROKEN = (aiohttp.ClientError, TimeoutError)


class Exchange:
    def __init__(
        self, request: web.Request, account: Account, http: aiohttp.ClientSession, via: Upstream
    ) -> None:
        self.status = 0
        self.fault: ProviderError | None = None
        self._request = request
        self._account = account
        self._http = http
        self._via = via

    async def relay(self, body: bytes) -> web.StreamResponse:
        try:
            async with await self._send(body) as answer:
                return self._whole(answer, await answer.read())
        except _BROKEN as error:
            return self._unreachable(error)

    async def relay_metered(
        self,
        dialect: Dialect,
        meter: CostMeter,
        reservation: Reservation,
        on_taken: Callable[[], None],
    ) -> web.StreamResponse:
        unlimited = None if dialect.wanted_tokens else _encoded(dialect.body)
        meter.begin(reservation)
        try:
            answer = await self._send(body := _encoded(dialect.body))
            # The model's own limit, which the agent had left in force, may be lower still.
            if (
                unlimited not in (None, body)
                and answer.status == 400
                and _ABOUT_THE_ALLOWANCE.search(await answer.read())
            ):
                answer = await self._send(unlimited)
            async with answer:
                if not 200 <= answer.status < 300:
                    return self._whole(answer, await answer.read())
                on_taken()
                return await self._metering(answer, dialect, meter)
        except _BROKEN as error:
            return self._unreachable(error)
        except asyncio.CancelledError:
            if not self.status:
                meter.charge()
            raise

    async def _send(self, body: bytes | None) -> aiohttp.ClientResponse:
        request, host = self._request, Host.parse(self._account.url)
        is_plain = self._account.url.startswith("http:")
        answer = await self._http.request(
            request.method,
            self._account.url_for(request.path),
            params={name: value for name, value in request.query.items() if name != "key"},
            data=body or None,
            headers={**_only(_ASKED, request.headers), **self._account.headers},
            proxy=self._via.proxy_for(host, is_plain=is_plain),
            ssl=is_plain or self._via.trusted,
            allow_redirects=False,
        )
        self.status = answer.status
        return answer

    async def _metering(
        self, answer: aiohttp.ClientResponse, dialect: Dialect, meter: CostMeter
    ) -> web.StreamResponse:
        charging = asyncio.create_task(_keep_charging(meter))
        try:
            if answer.content_type == "text/event-stream":
                response = await self._stream(answer, dialect, meter)
            else:
                response = self._whole(answer, body := await answer.read())
                _read(body, dialect, meter)
                if meter.reply == Reply():
                    meter.reply.error = NO_MODEL, body[:300].decode(errors="replace")
                    response = error_response(404, "not_found_error", "No model has answered.")
        finally:
            charging.cancel()
            meter.charge()
        if error := meter.reply.error:
            self._diagnose(error[0], {}, self._masked(error[1].encode(errors="replace")))
        return response

    async def _stream(
        self, answer: aiohttp.ClientResponse, dialect: Dialect, meter: CostMeter
    ) -> web.StreamResponse:
        response, rest = web.StreamResponse(headers=_only(_ANSWERED, answer.headers)), b""
        try:
            await response.prepare(self._request)
            async for chunk in answer.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                had_counts = bool(meter.reply.usage)
                kept = [
                    line
                    for line in lines
                    if not line.startswith(b"data:") or _read(line[5:], dialect, meter)
                ]
                if meter.reply.is_counted or (meter.reply.usage and not had_counts):
                    meter.charge()
                await response.write(self._masked(b"\n".join([*kept, b""])))
            _read(rest.removeprefix(b"data:"), dialect, meter)
            await response.write(self._masked(rest))
        except _BROKEN:
            # An agent may hang up once it has all that it needs.
            if self._request.transport and not self._request.transport.is_closing():
                self.fault = Outage(detail="The provider broke off in the middle of a reply.")
        return response

    def _whole(self, answer: aiohttp.ClientResponse, body: bytes) -> web.Response:
        body, headers = self._masked(body), _only(_ANSWERED, answer.headers)
        self._diagnose(answer.status, answer.headers, body)
        return web.Response(status=answer.status, body=body, headers=headers)

    def _diagnose(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        said = body[:10_000].decode(errors="replace")
        self.fault = diagnose(status, headers, said, self._account, datetime.now(UTC))

    def _unreachable(self, error: Exception) -> web.Response:
        self.fault = Outage(detail=str(error) or "The provider did not answer.")
        return error_response(502, "api_error", "The provider cannot be reached.")

    def _masked(self, text: bytes) -> bytes:
        """An error may quote the request's headers. A reply's own words are left alone."""
        quoted = self._account.extra_headers.values() if self.status >= 300 else ()
        # A value's last word is the token, where a scheme such as Bearer comes first.
        secrets = real_secrets(
            [self._account.secret, *quoted, *(v.rpartition(" ")[2] for v in quoted)]
        )
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret.encode(), MASK.encode())
        return text


def error_response(status: int, kind: str, message: str) -> web.Response:
    """In a shape that the clients of all the providers can read."""
    error = {"type": kind, "code": status, "message": message}
    return web.json_response({"type": "error", "error": error}, status=status)


async def _keep_charging(meter: CostMeter) -> None:
    while True:
        await asyncio.sleep(_CHARGE_EVERY_S)
        meter.charge()


def _read(data: bytes, dialect: Dialect, meter: CostMeter) -> bool:
    """Whether it is for the agent. What cannot be read is, and leaves the charge an estimate."""
    with suppress(ValueError, AttributeError, TypeError):
        found: Any = json.loads(data)
        events = found if isinstance(found, list) else [found]
        return all([dialect.read(event, meter.reply) for event in events])  # noqa: C419
    return True


def _encoded(body: object) -> bytes:
    return json.dumps(body, separators=(",", ":")).encode()


def _only(prefixes: tuple[str, ...], headers: Mapping[str, str]) -> dict[str, str]:
    named = ((name.lower(), value) for name, value in headers.items())
    return {name: value for name, value in named if name.startswith(prefixes)}
