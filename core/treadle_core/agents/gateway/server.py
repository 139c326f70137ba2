"""The gateway's routes: who may ask, what is refused, and when asking again is pointless."""

import json
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import aiohttp
from aiohttp import web
from aiohttp.typedefs import Handler

from treadle_core.agents.account import Account
from treadle_core.agents.protocol import CostAccount
from treadle_core.loop.outcomes import AgentEnd, Failed, OutOfMoney, RateLimited, Returned
from treadle_core.sandbox.network.upstream import Upstream
from .anthropic import Messages
from .dialect import Dialect
from .exchange import Exchange, error_response
from .faults import ProviderError
from .gemini import GenerateContent
from .meter import CostMeter
from .openai_chat import ChatCompletions
from .openai_responses import Responses
from .prices import PriceList

DIALECTS: tuple[type[Dialect], ...] = (Messages, Responses, ChatCompletions, GenerateContent)
_MAX_REQUEST_BYTES = 64 << 20
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=600)
_KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")
# An agent may ride out a blip. A longer wait is the loop's, where it holds no slot.
_MOST_FAULTS_IN_A_ROW = 3
_LONGEST_BLIP = timedelta(seconds=10)


class Gateway:
    def __init__(
        self,
        accounts: Sequence[Account],
        prices: PriceList,
        costs: CostAccount,
        upstream: Upstream,
        *,
        on_answered: Callable[[bytes], None] | None,
        on_closed: Callable[[], None],
    ) -> None:
        """`on_answered` is shown each request that the model has taken."""
        self.token = f"treadle-tick-{secrets.token_urlsafe(24)}"
        self._accounts = accounts
        self._prices = prices
        self._costs = costs
        self._upstream = upstream
        self._on_answered = on_answered
        self._on_closed = on_closed
        # What went wrong with the latest request, if anything did.
        self._fault: ProviderError | OutOfMoney | None = None
        self._faults_in_a_row = 0
        self._is_closed = self._has_answered = False
        self._cached_share = 0.0

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        app = web.Application(client_max_size=_MAX_REQUEST_BYTES, middlewares=[self._admit])
        for account in self._accounts:
            for dialect in (one for one in DIALECTS if one.api == account.api):
                for path in dialect.paths:
                    app.router.add_post(path, partial(self._relay, account, dialect))
                for path in dialect.free_paths:
                    method = "GET" if path.endswith("/models") else "POST"
                    app.router.add_route(method, path, partial(self._relay_free, account))
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01
        )
        await runner.setup()
        async with aiohttp.ClientSession(timeout=_TIMEOUT) as self._http:
            try:
                await web.TCPSite(runner, "127.0.0.1", 0).start()
                yield f"http://127.0.0.1:{runner.addresses[0][1]}"
            finally:
                await runner.cleanup()

    def verdict(self, end: AgentEnd) -> AgentEnd:
        """Some agents end their turn as usual after an error, so their word is not enough."""
        is_a_side_request = isinstance(self._fault, Failed) and self._has_answered
        is_finished = isinstance(end, Returned) and is_a_side_request and not self._is_closed
        return end if is_finished else self._fault or end

    @web.middleware
    async def _admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        given = [*(request.headers.get(name) for name in _KEY_HEADERS), request.query.get("key")]
        keys = [key.removeprefix("Bearer ") for key in given if key and key.isascii()]
        if not any(secrets.compare_digest(key, self.token) for key in keys):
            return error_response(401, "authentication_error", "This is not the tick's token.")
        if self._is_closed:
            return error_response(400, "invalid_request_error", "This tick is over.")
        return await handler(request)

    async def _relay_free(self, account: Account, request: web.Request) -> web.StreamResponse:
        exchange = Exchange(request, account, self._http, self._upstream)
        return await exchange.relay(await request.read())

    async def _relay(
        self, account: Account, kind: type[Dialect], request: web.Request
    ) -> web.StreamResponse:
        body = await request.read()
        try:
            dialect = kind(json.loads(body), dict(request.match_info))
        except (ValueError, AttributeError, TypeError, RecursionError):
            return error_response(400, "invalid_request_error", "The request cannot be read.")
        meter = CostMeter(dialect, body, self._prices, self._cached_share)
        exchange = Exchange(request, account, self._http, self._upstream)
        async with self._costs.reserving(meter.estimate()) as reservation:
            if isinstance(reservation, OutOfMoney):
                self._note(reservation, is_final=True)
                return error_response(400, "invalid_request_error", "The budget is spent.")
            on_taken = partial(self._taken, body)
            response = await exchange.relay_metered(dialect, meter, reservation, on_taken)
        if read := meter.reply.usage.get("input_tokens"):
            self._cached_share = meter.reply.usage.get("cache_read_tokens", 0) / read
        self._note(exchange.fault, is_final=self._is_final(exchange))
        return response

    def _taken(self, body: bytes) -> None:
        self._has_answered = True
        if self._on_answered:
            self._on_answered(body)

    def _is_final(self, exchange: Exchange) -> bool:
        match exchange.fault:
            case Failed(cause="credentials"):
                # An account may be barred from one model, such as a subagent's, and not from all.
                return not (exchange.status == 403 and self._has_answered)
            case RateLimited(until=until):
                return until > datetime.now(UTC) + _LONGEST_BLIP
            case _:
                return False

    def _note(self, fault: ProviderError | OutOfMoney | None, *, is_final: bool) -> None:
        if self._is_closed:
            return
        self._fault, self._faults_in_a_row = fault, self._faults_in_a_row + 1 if fault else 0
        if is_final or self._faults_in_a_row >= _MOST_FAULTS_IN_A_ROW:
            self._is_closed = True
            self._on_closed()
