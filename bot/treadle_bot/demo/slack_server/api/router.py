"""What happens to every Web API call: tokens, scopes, rate limits, faults and the log."""

import asyncio
import math
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from treadle_bot.demo.slack_server.api.method import Method, require_scope
from treadle_bot.demo.slack_server.protocol import (
    AppGrant,
    Json,
    Refusal,
    TooManyRequests,
    is_secret,
)
from treadle_bot.demo.slack_server.workspace import ChangeCounter

WINDOW_SECONDS = 60
POST_BURST = 3
LOGGED_CALLS = 5000


class RateLimits:
    """Slack's rate limits, at the least that it promises."""

    def __init__(self, *, enforced: bool, clock: Callable[[], float] = time.monotonic) -> None:
        self._enforced = enforced
        self._clock = clock
        self._calls: defaultdict[str, deque[float]] = defaultdict(deque)
        self._rested_at: dict[str, float] = {}

    def admit_call(self, method: str, per_minute: int | None) -> None:
        if not self._enforced or per_minute is None:
            return
        now, calls = self._clock(), self._calls[method]
        while calls and calls[0] <= now - WINDOW_SECONDS:
            calls.popleft()
        if len(calls) >= per_minute:
            raise TooManyRequests(math.ceil(calls[0] + WINDOW_SECONDS - now))
        calls.append(now)

    def admit_post(self, channel: str) -> None:
        """Each post costs its channel a second, and a channel may run a short burst ahead."""
        if not self._enforced:
            return
        now = self._clock()
        rested_at = max(now, self._rested_at.get(channel, now))
        if rested_at - now > POST_BURST - 1:
            raise TooManyRequests(1)
        self._rested_at[channel] = rested_at + 1


class Faults:
    """The failures and delays that a test asks for."""

    def __init__(self) -> None:
        self.down = False
        self._refusals: defaultdict[str, deque[Refusal]] = defaultdict(deque)
        self._lost_replies: Counter[str] = Counter()
        self._delays: dict[str, float] = {}
        self._delay_changes = ChangeCounter()

    def fail(
        self, method: str, error: str = "internal_error", times: int = 1, *, retry_after: int = 1
    ) -> None:
        for _ in range(times):
            refusal = TooManyRequests(retry_after) if error == "ratelimited" else Refusal(error)
            self._refusals[method].append(refusal)

    def lose_reply(self, method: str, times: int = 1) -> None:
        """Carry the next successful calls out, then drop their connections."""
        self._lost_replies[method] += times

    def delay(self, method: str, seconds: float) -> None:
        """Carry calls out at once and hold their replies. 0 also releases those being held."""
        self._delays[method] = seconds
        self._delay_changes.announce()

    def raise_planned(self, method: str) -> None:
        if refusals := self._refusals.get(method):
            raise refusals.popleft()

    def takes_reply(self, method: str) -> bool:
        if self._lost_replies[method] <= 0:
            return False
        self._lost_replies[method] -= 1
        return True

    async def hold_reply(self, method: str) -> None:
        """Wait out the method's delay, or until it is set to 0."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._delays.get(method) or None):
                while self._delays.get(method):
                    await self._delay_changes.after(self._delay_changes.count)


@dataclass(frozen=True)
class ApiCall:
    method: str
    arguments: Json
    error: str | None
    at: float
    """By `time.monotonic`."""


class Unavailable(Refusal):
    def __init__(self) -> None:
        super().__init__("service_unavailable")


class ApiRouter:
    def __init__(
        self, app: AppGrant, methods: Iterable[Method], limits: RateLimits, faults: Faults
    ) -> None:
        self.calls: deque[ApiCall] = deque(maxlen=LOGGED_CALLS)
        self._app = app
        self._methods = {method.name: method for method in methods}
        self._limits = limits
        self._faults = faults

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/{method}", self._serve), web.post("/api/{method}", self._serve)]

    async def _serve(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        arguments: Json = dict(request.query)
        try:
            arguments |= await read_body(request)
            answer = self._answer(name, _take_token(request, arguments), arguments)
            error, response = None, web.json_response({"ok": True, **answer})
            response.headers["x-oauth-scopes"] = ",".join(self._app.scopes)
        except Refusal as refusal:
            error, response = refusal.error, _refuse(refusal)
        self.calls.append(ApiCall(name, arguments, error, time.monotonic()))
        lost = error is None and self._faults.takes_reply(name)
        await self._faults.hold_reply(name)
        if lost and request.transport:
            request.transport.abort()
        return response

    def _answer(self, name: str, token: str, arguments: Json) -> Json:
        if self._faults.down:
            raise Unavailable
        method = self._methods.get(name)
        if method is None:
            raise Refusal("unknown_method", req_method=name)
        self._authorize(method, token)
        self._faults.raise_planned(name)
        self._limits.admit_call(name, method.per_minute)
        return method.answer(arguments)

    def _authorize(self, method: Method, token: str) -> None:
        if not token:
            raise Refusal("not_authed")
        tokens = {"bot": self._app.bot_token, "app": self._app.app_token}
        if not any(is_secret(token, known) for known in tokens.values()):
            raise Refusal("invalid_auth")
        if not is_secret(token, tokens[method.token]):
            raise Refusal("not_allowed_token_type")
        if method.scope:
            require_scope(method.scope, self._app.scopes)


async def read_body(request: web.Request) -> Json:
    if request.content_type != "application/json":
        return dict(await request.post())
    try:
        body = await request.json() if request.body_exists else {}
    except ValueError:
        raise Refusal("invalid_json") from None
    if not isinstance(body, dict):
        raise Refusal("json_not_object")
    return body


def _take_token(request: web.Request, arguments: Json) -> str:
    in_arguments = str(arguments.pop("token", ""))
    if header := request.headers.get("Authorization"):
        return header.removeprefix("Bearer ")
    in_form = request.content_type != "application/json" and "token" not in request.query
    return in_arguments if in_form else ""


def _refuse(refusal: Refusal) -> web.Response:
    body = {"ok": False, "error": refusal.error, **refusal.details}
    if isinstance(refusal, TooManyRequests):
        return web.json_response(
            body, status=429, headers={"Retry-After": str(refusal.retry_after)}
        )
    return web.json_response(body, status=503 if isinstance(refusal, Unavailable) else 200)
