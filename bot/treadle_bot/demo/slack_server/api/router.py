"""What happens to every Web API call: tokens, scopes and rate limits."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from aiohttp import web

from treadle_bot.demo.slack_server.protocol import (
    AppGrant,
    Json,
    Refusal,
    TooManyRequests,
    is_secret,
)
from .method import Method, require_scope

WINDOW_SECONDS = 60
POST_BURST = 3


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


class ApiRouter:
    def __init__(self, app: AppGrant, methods: Iterable[Method], limits: RateLimits) -> None:
        self._app = app
        self._methods = {method.name: method for method in methods}
        self._limits = limits

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/{method}", self.serve), web.post("/api/{method}", self.serve)]

    async def serve(self, request: web.Request) -> web.Response:
        try:
            arguments = {**request.query, **await read_body(request)}
            token = _take_token(request, arguments)
            answer = self.answer(request.match_info["method"], token, arguments)
        except Refusal as refusal:
            return _refuse(refusal)
        scopes = {"x-oauth-scopes": ",".join(self._app.scopes)}
        return web.json_response({"ok": True, **answer}, headers=scopes)

    def answer(self, name: str, token: str, arguments: Json) -> Json:
        method = self._methods.get(name)
        if method is None:
            raise Refusal("unknown_method", req_method=name)
        self._authorize(method, token)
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
    return web.json_response(body)
