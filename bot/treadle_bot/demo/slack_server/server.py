"""The local Slack: puts its parts together, serves them on loopback, and lets tests use them."""

import socket
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from copy import deepcopy
from pathlib import Path
from typing import Self

from aiohttp import web
from aiohttp.typedefs import Handler

from treadle_bot.demo.slack_server.api.chat import Chat
from treadle_bot.demo.slack_server.api.conversations import Conversations
from treadle_bot.demo.slack_server.api.files import Files
from treadle_bot.demo.slack_server.api.responses import Responses
from treadle_bot.demo.slack_server.api.router import ApiCall, ApiRouter, Faults, RateLimits
from treadle_bot.demo.slack_server.api.users import Users
from treadle_bot.demo.slack_server.api.views import Triggers, Views
from treadle_bot.demo.slack_server.delivery.dispatcher import Ack, Dispatcher
from treadle_bot.demo.slack_server.delivery.events import Events, UserActions
from treadle_bot.demo.slack_server.delivery.interactions import Interactions
from treadle_bot.demo.slack_server.delivery.transports import SignedHttp, SocketMode
from treadle_bot.demo.slack_server.message import LegacyAttachment, SlackMessage
from treadle_bot.demo.slack_server.page.actions import PageActions
from treadle_bot.demo.slack_server.page.routes import WebPage
from treadle_bot.demo.slack_server.protocol import (
    BOT_USER,
    OPERATOR,
    OTHER_BOT,
    OUTSIDER,
    TEAM_ID,
    AppGrant,
)
from treadle_bot.demo.slack_server.state_file import StateFile
from treadle_bot.demo.slack_server.view import SlackView
from treadle_bot.demo.slack_server.workspace import GENERAL, Channel, SlackWorkspace, channel_id

ADDRESS = "127.0.0.1"
MAX_BODY_BYTES = 2 * 1024 * 1024


class LocalSlack:
    """One workspace with one app installed. It serves for the length of an `async with`."""

    team_id = TEAM_ID
    bot_user_id = BOT_USER
    operator = OPERATOR
    outsider = OUTSIDER
    general = GENERAL

    api_url: str
    page_url: str

    def __init__(
        self,
        scopes: Iterable[str],
        events: Iterable[str] = ("app_mention",),
        *,
        shortcuts: Mapping[str, str] | None = None,
        port: int = 0,
        banner: str | None = None,
        state_file: Path | None = None,
        rate_limits: bool = True,
    ) -> None:
        self._app = AppGrant(tuple(scopes), tuple(events), dict(shortcuts or {}))
        self.bot_token = self._app.bot_token
        self.app_token = self._app.app_token
        self.signing_secret = self._app.signing_secret
        self._port = port
        self._banner = banner
        self._state_file = state_file
        self._limits = RateLimits(enforced=rate_limits)
        self.faults = Faults()
        self._workspace = SlackWorkspace()
        self._users = Users(self._workspace)
        self._workspace.dm(OPERATOR)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            bound = stack.enter_context(socket.create_server((ADDRESS, self._port)))
            if self._state_file:
                await stack.enter_async_context(StateFile(self._state_file, self._workspace).kept())
            routes = self._assemble(f"http://{ADDRESS}:{bound.getsockname()[1]}")
            stack.push_async_callback(self.dispatcher.close)
            await stack.enter_async_context(_serving(bound, routes))
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._running.aclose()

    def _assemble(self, origin: str) -> list[web.RouteDef]:
        workspace, app = self._workspace, self._app
        workspace.origin, triggers = origin, Triggers()
        files, responses = Files(workspace, app), Responses(workspace)
        self._sockets = SocketMode(origin)
        self.dispatcher = Dispatcher(self._sockets, self._sockets.arrivals)
        self._user_actions = UserActions(workspace, Events(workspace, app, self.dispatcher))
        self._interactions = Interactions(workspace, app, self.dispatcher, responses, triggers)
        methods = [
            *self._sockets.methods(),
            *Chat(workspace, app, self._limits).methods(),
            *Conversations(workspace, app).methods(),
            *Views(workspace, triggers).methods(),
            *self._users.methods(),
            *files.methods(),
        ]
        self._router = ApiRouter(app, methods, self._limits, self.faults)
        actions = PageActions(workspace, self._user_actions, self._interactions)
        page = WebPage(workspace, actions, self._banner, app.shortcuts)
        self.api_url, self.page_url = f"{origin}/api/", origin + page.path
        parts = (self._router, files, responses, self._sockets, page)
        return [route for part in parts for route in part.routes()]

    # The workspace and the app

    def add_channel(
        self, name: str, private: bool = False, bot_is_member: bool = True, archived: bool = False
    ) -> str:
        """Add a channel, or change the one of that name."""
        channel = Channel(
            channel_id(name), name, "group" if private else "channel", bot_is_member, archived
        )
        return self._workspace.put_channel(channel).id

    def add_group(self, handle: str, users: Iterable[str]) -> str:
        """Add a user group, or replace the members of the one with that handle."""
        return self._users.put_group(handle, users)

    def dm(self, user: str) -> str:
        return self._workspace.dm(user).id

    async def connected(self) -> None:
        """Wait for a Socket Mode connection."""
        await self._sockets.connected()

    def deliver_over_http(self, url: str) -> None:
        self.dispatcher.transport = SignedHttp(url, self.signing_secret)

    @property
    def calls(self) -> list[ApiCall]:
        return list(self._router.calls)

    # What people do

    async def command(
        self, text: str = "", user: str = OPERATOR, channel: str = GENERAL, *, raw: bool = False
    ) -> Ack:
        """Run `/loop text`. Raises `NotAcknowledged`, or `Refusal` if the ack is malformed."""
        text = text if raw else self._user_actions.encode(text, labelled=True)
        return await self._interactions.command(text, user, channel)

    async def say(
        self,
        text: str,
        user: str = OPERATOR,
        channel: str = GENERAL,
        thread_ts: str | None = None,
        *,
        raw: bool = False,
        files: Mapping[str, bytes] | None = None,
        as_bot: bool = False,
        attachments: Iterable[Mapping[str, object]] = (),
    ) -> SlackMessage:
        """Post as a person, or as another app. Events that are not acknowledged are retried."""
        attached = [LegacyAttachment.model_validate(attachment) for attachment in attachments]
        if attached and not as_bot:
            raise ValueError("Only apps post attachments. Pass as_bot=True, or use files.")
        text = text if raw else self._user_actions.encode(text)
        author = OTHER_BOT if as_bot else user
        return await self._user_actions.say(
            text, author, channel, thread_ts, files=files or {}, attachments=attached
        )

    async def redeliver(self, message: SlackMessage) -> None:
        await self._user_actions.events.posted(message, retry=1)

    async def edit(self, message: SlackMessage, text: str, *, raw: bool = False) -> SlackMessage:
        """Edit as its author."""
        return await self._user_actions.edit(
            message, text if raw else self._user_actions.encode(text)
        )

    async def retract(self, message: SlackMessage) -> None:
        """Delete as its author or an admin, and tell the app. `delete` tells nobody."""
        await self._user_actions.retract(message)

    async def click(
        self,
        message: SlackMessage | SlackView,
        action_id: str,
        user: str = OPERATOR,
        *,
        value: str | None = None,
    ) -> Ack:
        """Click a button of this snapshot, however stale. `value` picks among equal ids."""
        return await self._interactions.click(message, action_id, value, user)

    async def shortcut(self, callback_id: str, message: SlackMessage, user: str = OPERATOR) -> Ack:
        return await self._interactions.shortcut(callback_id, message, user)

    async def submit(
        self, values: Mapping[str, str], user: str = OPERATOR, *, view: SlackView | None = None
    ) -> Ack:
        """Submit the user's modal, by block id. Raises `FormRefused` where the client would."""
        return await self._interactions.submit(view or self.modal(user), values, user)

    async def open_home(self, user: str = OPERATOR) -> None:
        await self._user_actions.events.home_opened(user)

    def delete(self, message: SlackMessage) -> None:
        self._workspace.delete(message)

    # What people see

    def messages(self, channel: str = GENERAL) -> list[SlackMessage]:
        return _copies(m for m in self._workspace.posted_in(channel) if not m.thread_ts)

    def thread(self, message: SlackMessage) -> list[SlackMessage]:
        return _copies(self._workspace.replies(message.channel, message.thread_ts or message.ts))

    def ephemerals(self, user: str = OPERATOR) -> list[SlackMessage]:
        return _copies(m for m in self._workspace.everything() if m.only_for == user)

    def modal(self, user: str = OPERATOR) -> SlackView | None:
        return deepcopy(self._workspace.modals.get(user))

    def home(self, user: str = OPERATOR) -> SlackView | None:
        return deepcopy(self._workspace.homes.get(user))


def _copies(messages: Iterable[SlackMessage]) -> list[SlackMessage]:
    return [message.model_copy(deep=True) for message in messages]


@web.middleware
async def _own_host_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web site can point its own name at this address. Any port will do, for tunnels."""
    if request.headers.get("Host", "").partition(":")[0] not in (ADDRESS, "localhost"):
        raise web.HTTPForbidden(text=f"Open this page as {ADDRESS} or localhost.")
    return await handler(request)


@asynccontextmanager
async def _serving(bound: socket.socket, routes: Iterable[web.RouteDef]) -> AsyncIterator[None]:
    app = web.Application(middlewares=[_own_host_only], client_max_size=MAX_BODY_BYTES)
    app.add_routes(routes)
    # No access log, because paths hold secrets. No grace, because sockets never finish.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.SockSite(runner, bound).start()
        yield
    finally:
        await runner.cleanup()
