"""A loopback proxy to the model for one tick, which meters its replies and sorts its errors.

The real credential never enters the sandbox.
"""

import asyncio
import json
import re
import secrets
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import aiohttp
from aiohttp import web

from treadle_core.agents.protocol import USUAL_WAIT, CostAccount
from treadle_core.loop.outcomes import Failed, Outage, OutOfMoney, RateLimited
from treadle_core.text import one_line
from .account import Account
from .cost_meter import CostMeter, likely_price

_MESSAGES = "/v1/messages"
_MAX_REQUEST_BYTES = 64 << 20
_ASKED = ("anthropic-", "x-stainless-", "x-app", "x-claude-", "user-agent", "content-type")
_ANSWERED = ("anthropic-ratelimit-", "retry-after", "request-id", "x-should-retry", "content-type")
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=600)
LONGEST_WAIT = timedelta(days=32)
STATUS_OF_ERROR = {
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}

ProviderError = RateLimited | Outage | Failed


class Gateway:
    def __init__(
        self, account: Account, costs: CostAccount, on_answered: Callable[[bytes], None] | None
    ) -> None:
        self._on_answered = on_answered
        self._account = account
        self._costs = costs
        self.token = f"treadle-tick-{secrets.token_urlsafe(24)}"
        # What went wrong with the latest request, if anything did.
        self.fault: ProviderError | OutOfMoney | None = None
        # Set once asking again is pointless.
        self.closed = asyncio.Event()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        app = web.Application(client_max_size=_MAX_REQUEST_BYTES)
        app.router.add_post(_MESSAGES, self._relay)
        app.router.add_post(f"{_MESSAGES}/count_tokens", self._relay)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await runner.setup()
        async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as self._provider:
            try:
                await web.TCPSite(runner, "127.0.0.1", 0).start()
                yield f"http://127.0.0.1:{runner.addresses[0][1]}"
            finally:
                await runner.cleanup()

    async def _relay(self, request: web.Request) -> web.StreamResponse:
        if not self._carries_token(request):
            return _error(401, "authentication_error", "This is not the tick's token.")
        body = await request.read()
        if refusal := self._costs.refusal():
            self._note(request, refusal)
            return _error(400, "invalid_request_error", "The budget is spent.")
        is_free = request.path != _MESSAGES
        async with nullcontext() if is_free else self._costs.reserving(partial(likely_price, body)):
            return await self._ask(request, body)

    async def _ask(self, request: web.Request, body: bytes) -> web.StreamResponse:
        try:
            async with self._provider.post(
                self._account.url + request.path,
                params=request.query,
                data=body,
                headers={**_only(_ASKED, request.headers), **self._account.header},
                allow_redirects=False,
            ) as answer:
                if self._on_answered and answer.ok and request.path == _MESSAGES:
                    self._on_answered(body)
                if answer.content_type == "text/event-stream" and answer.ok:
                    return await self._pass_stream(request, answer)
                return await self._pass_whole(request, answer)
        except (aiohttp.ClientError, TimeoutError) as error:
            self._note(request, Outage(detail=str(error) or "The provider did not answer."))
            return _error(502, "api_error", "The provider cannot be reached.")

    async def _pass_whole(
        self, request: web.Request, answer: aiohttp.ClientResponse
    ) -> web.Response:
        body = (await answer.read()).replace(self._account.secret.encode(), b"[secret]")
        if answer.ok:
            with suppress(ValueError):
                CostMeter(self._costs).read_whole(body)
        self._note(request, self._diagnose(answer.status, answer.headers, _message(body)))
        headers = _only(_ANSWERED, answer.headers)
        return web.Response(status=answer.status, body=body, headers=headers)

    async def _pass_stream(
        self, request: web.Request, answer: aiohttp.ClientResponse
    ) -> web.StreamResponse:
        meter, fault = CostMeter(self._costs), None
        response = web.StreamResponse(headers=_only(_ANSWERED, answer.headers))
        try:
            await response.prepare(request)
            async for chunk in answer.content.iter_any():
                meter.read_stream(chunk)
                await response.write(chunk)
        except (aiohttp.ClientError, TimeoutError):
            fault = Outage(detail="The provider broke off in the middle of a reply.")
        finally:
            meter.estimate()
        if error := meter.error:
            status = STATUS_OF_ERROR.get(str(error.get("type")), 400)
            self._note(request, self._diagnose(status, {}, str(error.get("message"))))
        else:
            self._note(request, fault)
        return response

    def _carries_token(self, request: web.Request) -> bool:
        given = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        return given.isascii() and secrets.compare_digest(given.removeprefix("Bearer "), self.token)

    def _diagnose(
        self, status: int, headers: Mapping[str, str], message: str
    ) -> ProviderError | None:
        return diagnose(status, headers, message, self._account.variable, datetime.now(UTC))

    def _note(self, request: web.Request, fault: ProviderError | OutOfMoney | None) -> None:
        if request.path == _MESSAGES and not self.closed.is_set():
            self.fault = fault
            is_final = isinstance(fault, Failed) and fault.cause == "credentials"
            if is_final or isinstance(fault, OutOfMoney):
                self.closed.set()


def _only(prefixes: tuple[str, ...], headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower().startswith(prefixes)}


def _message(body: bytes) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(body)["error"]["message"])
    return body[:1000].decode(errors="replace")


def _error(status: int, kind: str, message: str) -> web.Response:
    error = {"type": "error", "error": {"type": kind, "message": message}}
    return web.json_response(error, status=status)


def diagnose(
    status: int, headers: Mapping[str, str], message: str, variable: str, now: datetime
) -> ProviderError | None:
    """By status, headers and body. None for a bad request, which is the agent's to deal with."""
    said = f"HTTP {status}: {one_line(message, 300)}"
    if status in (401, 403):
        detail = f"The model provider refused {variable}. Correct it, then resume."
        return Failed(cause="credentials", detail=detail, output=said)
    if status == 402 or (status == 400 and "credit balance" in message.lower()):
        detail = f"The account behind {variable} has no credit left. Add some, then resume."
        return Failed(cause="credentials", detail=detail, output=said)
    if status == 404:
        detail = "The model provider knows no such model. Check --model and ANTHROPIC_BASE_URL."
        return Failed(cause="agent", detail=detail, output=said)
    if status == 429 or (status == 400 and "usage limit" in message.lower()):
        reset = _reset(headers, message, now)
        return RateLimited(until=min(max(reset, now + timedelta(seconds=1)), now + LONGEST_WAIT))
    return Outage(detail=said) if status >= 500 or status == 408 else None


def _reset(headers: Mapping[str, str], message: str, now: datetime) -> datetime:
    with suppress(KeyError, ValueError, OverflowError):
        if headers["anthropic-ratelimit-unified-status"] == "rejected":
            return datetime.fromtimestamp(int(headers["anthropic-ratelimit-unified-reset"]), UTC)
    with suppress(KeyError, ValueError, OverflowError):
        return now + timedelta(seconds=float(headers["retry-after"]))
    if stated := re.search(r"(\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC", message):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{stated[1]}T{stated[2]}Z")
    return now + USUAL_WAIT
