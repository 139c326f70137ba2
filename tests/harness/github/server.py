"""Serves the stand-in from a thread of its own, so that a test may make blocking calls to it."""

import asyncio
import base64
import hashlib
import json
import math
import re
import subprocess
import threading
import time
from contextlib import contextmanager

from aiohttp import web

from tests.harness.github.automation import Automation
from tests.harness.github.hub import NAME
from tests.harness.github.rest import refusal
from tests.harness.repo import GIT_ENV

_FOR_THE_APP_ITSELF = re.compile(r"^/api/v3/app\b|/installation$")
# The answer with a fault that a test has asked for.
_BAD_LUCK = {"message": "It went wrong"}
# The first that fits a path names the permission that it needs.
_PERMISSIONS = {
    "/check-runs": "checks",
    "/actions/": "actions",
    "/status": "statuses",
    "/merge": "contents",
    "/pulls": "pull_requests",
    "/issues": "issues",
}


def _allows(scopes, request):
    needed = next((name for part, name in _PERMISSIONS.items() if part in request.path), None)
    enough = ("read", "write") if request.method == "GET" else ("write",)
    # Either will do for the comments of a pull request.
    also = "pull_requests" if re.search(r"/issues/\d+/comments", request.path) else needed
    return needed is None or scopes.get(needed) in enough or scopes.get(also) in enough


class Front:
    def __init__(self, hub):
        self.hub = hub

    @web.middleware
    async def guard(self, request, handler):
        if not request.path.startswith("/api/"):
            return await handler(request)
        try:
            self._admit(request)
            reply = await self._with_faults(request, handler)
        except web.HTTPException as error:
            await self._note(request, error)
            raise
        await self._note(request, reply)
        return reply

    async def _note(self, request, reply):
        sent = await request.json() if request.body_exists else None
        answer = json.loads(reply.body) if reply.content_type == "application/json" else None
        if answer != _BAD_LUCK:
            self.hub.exchanges.append((request.method, request.path, sent, reply.status, answer))
        self.hub.requests.append((request.method, request.path, reply.status))

    def _is_valid(self, token):
        return token in self.hub.logins and time.time() < self.hub.expiries.get(token, math.inf)

    def _admit(self, request):
        if _FOR_THE_APP_ITSELF.search(request.path):
            return
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() not in ("token", "bearer") or not self._is_valid(token):
            raise refusal(web.HTTPUnauthorized, "Bad credentials")
        if token in self.hub.scopes and not _allows(self.hub.scopes[token], request):
            raise refusal(web.HTTPForbidden, "Resource not accessible by this token")
        if token in self.hub.expiries and request.path == "/api/v3/user":
            raise refusal(web.HTTPForbidden, "Resource not accessible by integration")
        if "X-GitHub-Api-Version" not in request.headers and request.path != "/api/graphql":
            self.hub.violations.append(f"{request.path} was asked for with no API version")
        if time.time() < (until := self.hub.limited_until):
            headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(until)}
            raise refusal(web.HTTPForbidden, "API rate limit exceeded", headers)

    async def _with_faults(self, request, handler):
        for fault in self.hub.faults:
            if (
                fault.times
                and fault.method == request.method
                and request.path.endswith(fault.path_end)
            ):
                fault.times -= 1
                if fault.status:
                    return web.json_response(_BAD_LUCK, status=fault.status)
                reply = await handler(request)
                request.transport.abort()
                return reply
        reply = await handler(request)
        return _conditional(request, reply) if request.method == "GET" else reply

    async def git(self, request):
        scheme, _, pair = request.headers.get("Authorization", "").partition(" ")
        password = base64.b64decode(pair).decode().partition(":")[2] if scheme == "Basic" else None
        needs_a_login = self.hub.is_private or "git-receive-pack" in request.path_qs
        if needs_a_login and not self._is_valid(password):
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        env = GIT_ENV | {
            "GIT_PROJECT_ROOT": str(self.hub.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.content_type,
        }
        sent = await request.read()
        done = subprocess.run(["git", "http-backend"], env=env, input=sent, capture_output=True)
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return web.Response(
            status=int(headers.pop("Status", "200")[:3]), headers=headers, body=body
        )

    async def stored_log(self, request):
        if "Authorization" in request.headers:
            self.hub.violations.append("The token followed a redirect to another origin")
        return web.Response(text=self.hub.logs[int(request.match_info["job"])])


def _conditional(request, reply):
    etag = f'W/"{hashlib.sha256(reply.body + reply.headers.get("Link", "").encode()).hexdigest()}"'
    if request.headers.get("If-None-Match") == etag:
        reply = web.Response(status=304)
    reply.headers["ETag"] = etag
    return reply


async def _listen(routes, middlewares=()):
    app = web.Application(middlewares=middlewares)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return runner


@contextmanager
def served(hub):
    loop, front = asyncio.new_event_loop(), Front(hub)
    routes = [*Automation(hub).routes(), web.route("*", f"/{NAME}.git/{{rest:.*}}", front.git)]
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def call(coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

    runners = [
        call(_listen(routes, [front.guard])),
        call(_listen([web.get("/logs/{job}", front.stored_log)])),
    ]
    hub.url, hub.storage_url = (f"http://127.0.0.1:{r.addresses[0][1]}" for r in runners)
    try:
        yield hub
    finally:
        for runner in runners:
            call(runner.cleanup())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
