"""Connects the engine to one Slack workspace."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from treadle_bot.http_server import listening
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from .inbound.auth_middleware import OperatorMiddleware
from .inbound.form import StartForm
from .inbound.home_tab import HomeTab
from .inbound.late_replies import LateReplies
from .inbound.listeners import Listeners
from .inbound.operators import Operators
from .inbound.plan_form import PlanForm
from .inbound.replies import Replies
from .inbound.steering import Steering
from .inbound.threads import Threads
from .inbound.user_message import Bot
from .outbound.outbox_sender import OutboxSender
from .rate_limiter import RateLimiter
from .socket_mode import socket_mode_handler
from .web import BAD_TOKEN, Json, Web, error_code

log = logging.getLogger(__name__)

HTTP_PATH = "/slack/events"
_RECONNECT_S = 2
_TIMEOUT_S = 20


@dataclass(frozen=True)
class Installation:
    """How to reach a workspace, and how it reaches Treadle."""

    bot_token: str
    api_url: str
    app_token: str | None = None
    signing_secret: str | None = None
    # Where to listen for signed requests. None for Socket Mode.
    address: tuple[str, int] | None = None
    # Operators beside those in the configuration.
    operators: tuple[str, ...] = ()
    # How much faster than real Slack's limits to send.
    speed: float = 1

    @classmethod
    def find(cls, env: Mapping[str, str], address: tuple[str, int] | None) -> "Installation":
        needed = ("SLACK_BOT_TOKEN", "SLACK_SIGNING_SECRET" if address else "SLACK_APP_TOKEN")
        if missing := [name for name in needed if name not in env]:
            raise Refused(
                f"Treadle needs {' and '.join(missing)} to connect to Slack. Run `treadle init`, "
                "or try it without a workspace: `treadle serve --local`."
            )
        return cls(
            bot_token=env["SLACK_BOT_TOKEN"],
            api_url=env.get("SLACK_API_URL", AsyncWebClient.BASE_URL).rstrip("/") + "/",
            app_token=env.get("SLACK_APP_TOKEN"),
            signing_secret=env.get("SLACK_SIGNING_SECRET"),
            address=address,
        )


@asynccontextmanager
async def connect(installation: Installation) -> AsyncIterator[Web]:
    timeout = aiohttp.ClientTimeout(sock_connect=_TIMEOUT_S, sock_read=_TIMEOUT_S)
    async with aiohttp.ClientSession(timeout=timeout, trust_env=True) as session:
        # The SDK's own retry would post a second time whenever an answer is lost.
        client = AsyncWebClient(
            installation.bot_token, installation.api_url, session=session, retry_handlers=[]
        )
        yield Web(client, session, RateLimiter(installation.speed))


async def serve_slack(
    engine: Engine, installation: Installation, ready: Callable[[], None]
) -> None:
    """Until cancelled."""
    async with connect(installation) as web:
        identity = await _until_reachable("SLACK_BOT_TOKEN", web.client.auth_test)
        bot, app = Bot(identity["team_id"], identity["user_id"]), _app(installation, identity)
        operators = Operators(engine.settings, web, installation.operators)
        home = HomeTab(engine, web, operators, identity["url"])
        replies = Replies(engine, web, home)
        steering = Steering(engine, web, replies, late := LateReplies(engine, web, bot))
        threads = Threads(engine, web, bot, operators, steering, replies, late)
        app.use(OperatorMiddleware(engine, web, bot, operators, threads, replies).admit)
        forms = StartForm(engine, web, replies), PlanForm(engine, web)
        Listeners(engine, web, bot, replies, steering, threads, *forms, home).register(app)
        async with _receiving(app, installation, on_connect=threads.suspect_a_gap):
            log.info("Connected to Slack")
            ready()
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(threads.catch_up())
                    tasks.create_task(operators.keep_fresh())
                    tasks.create_task(home.keep_fresh())
                    # A second server stands by, and sends once the first has gone.
                    await engine.lead(
                        f"courier-{bot.team}",
                        lambda: OutboxSender(engine, web, bot.team, installation.operators).run(),
                    )
            finally:
                replies.drop_all()


def _app(installation: Installation, identity: Json) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(
            enterprise_id=identity.get("enterprise_id"),
            team_id=identity["team_id"],
            bot_user_id=identity["user_id"],
            bot_id=identity["bot_id"],
            bot_token=installation.bot_token,
        )

    # Bolt warns that the client has no token, which is as it should be: `authorize` has it.
    quiet = logging.getLogger("slack_bolt")
    quiet.setLevel(logging.ERROR)
    return AsyncApp(
        logger=quiet,
        client=AsyncWebClient(base_url=installation.api_url),
        authorize=authorize,
        signing_secret=installation.signing_secret,
        request_verification_enabled=installation.address is not None,
        # The deletion of a card would count as the bot's own event.
        ignoring_self_events_enabled=False,
    )


@asynccontextmanager
async def _receiving(
    app: AsyncApp, installation: Installation, on_connect: Callable[[], None]
) -> AsyncIterator[None]:
    if installation.address:
        served, (host, port) = app.web_app(HTTP_PATH), installation.address
        async with listening(served, host, port, name="Treadle", options="--port or --host"):
            yield
        return
    token = installation.app_token
    assert token
    # Asked once here, because the SDK would retry a wrong token for ever without a word.
    await _until_reachable(
        "SLACK_APP_TOKEN", lambda: app.client.apps_connections_open(app_token=token)
    )
    handler = await socket_mode_handler(app, token)

    async def on_frame(_client: object, frame: Json, _raw: str | None) -> None:
        if frame.get("type") == "hello":
            on_connect()

    handler.client.message_listeners.append(on_frame)
    try:
        await handler.connect_async()  # type: ignore[no-untyped-call]
        yield
    finally:
        await handler.close_async()  # type: ignore[no-untyped-call]


async def _until_reachable(
    variable: str, call: Callable[[], Awaitable[AsyncSlackResponse]]
) -> Json:
    """Waits out a Slack that is down, and gives up on a token that is wrong."""
    while True:
        try:
            response = await call()
            assert isinstance(response.data, dict)
            return response.data
        except (SlackApiError, aiohttp.ClientError, TimeoutError) as failure:
            error = error_code(failure) if isinstance(failure, SlackApiError) else repr(failure)
            if error in BAD_TOKEN:
                raise Refused(f"Slack refused {variable} ({error}). Copy it again.") from None
            log.warning("Slack cannot be reached, and loops go on without it: %s", error)
        await asyncio.sleep(_RECONNECT_S)
