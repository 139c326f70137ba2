"""What happens to every Web API call: tokens, scopes, limits, faults and the log."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from aiohttp import web

from treadle_bot.demo.slack_server.api.faults import Faults
from treadle_bot.demo.slack_server.api.method import Method, require_scope
from treadle_bot.demo.slack_server.api.rate_limits import RateLimits
from treadle_bot.demo.slack_server.identity import AppGrant, is_secret
from treadle_bot.demo.slack_server.protocol import Json, Refusal, TooManyRequests

LOGGED_CALLS = 5000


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
