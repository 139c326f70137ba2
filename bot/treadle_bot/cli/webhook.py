"""GitHub's webhook. A delivery only prompts a poll, so nothing in it is taken as true."""

import asyncio
import hmac
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from urllib.parse import parse_qs

from aiohttp import web

from treadle_bot.http_server import listening
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused, StoreUnavailable
from treadle_core.features.shipping.pr_poller import prompt_a_look

WEBHOOK_PATH = "/github"
_SECRET = "GITHUB_WEBHOOK_SECRET"
# The most that GitHub sends.
_MAX_BYTES = 25 << 20


@asynccontextmanager
async def taking_webhooks(engine: Engine, host: str, port: int) -> AsyncIterator[None]:
    if _SECRET not in engine.settings.strict().env:
        raise Refused(f"--webhook needs {_SECRET}. Set it to the secret that GitHub signs with.")
    app = web.Application(client_max_size=_MAX_BYTES)
    app.router.add_post(WEBHOOK_PATH, partial(_take, engine))
    async with listening(
        app, host, port, name="The webhook", options="--webhook or --webhook-host"
    ):
        yield


async def _take(engine: Engine, request: web.Request) -> web.Response:
    body, secret = await request.read(), engine.settings.last_good().env.get(_SECRET)
    if not secret or not _is_signed(body, secret, request.headers.get("X-Hub-Signature-256", "")):
        return web.Response(status=401, text="The signature does not match.\n")
    if repository := _repository(body, request.content_type):
        # The next regular poll makes up for it.
        with suppress(StoreUnavailable, OSError):
            await asyncio.to_thread(prompt_a_look, engine, repository)
    return web.Response(status=202)


def _is_signed(body: bytes, secret: str, signature: str) -> bool:
    expected = f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    return signature.isascii() and hmac.compare_digest(expected, signature)


def _repository(body: bytes, content_type: str) -> str | None:
    with suppress(ValueError, LookupError, TypeError):
        is_a_form = content_type == "application/x-www-form-urlencoded"
        payload = parse_qs(body.decode())["payload"][0] if is_a_form else body
        return str(json.loads(payload)["repository"]["full_name"])
    return None
