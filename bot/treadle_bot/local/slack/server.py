"""The local Slack as tests and front ends see it."""

import socket
from collections.abc import Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

from aiohttp import web

from treadle_bot.local.slack.api.auth import auth_methods
from treadle_bot.local.slack.api.chat import Chat
from treadle_bot.local.slack.api.conversations import Conversations
from treadle_bot.local.slack.api.faults import Faults
from treadle_bot.local.slack.api.files import Files
from treadle_bot.local.slack.api.gateway import Call, Gateway
from treadle_bot.local.slack.api.rate_limits import RateLimits
from treadle_bot.local.slack.api.reactions import Reactions
from treadle_bot.local.slack.api.responses import Responses
from treadle_bot.local.slack.delivery.courier import Courier
from treadle_bot.local.slack.delivery.people import People
from treadle_bot.local.slack.delivery.signed_http import SignedHttp
from treadle_bot.local.slack.delivery.socket_mode import SocketMode
from treadle_bot.local.slack.delivery.transport import Ack
from treadle_bot.local.slack.identity import BOT_USER, OPERATOR, OUTSIDER, TEAM_ID, Installation
from treadle_bot.local.slack.listener import ADDRESS, serving
from treadle_bot.local.slack.message import Message
from treadle_bot.local.slack.page.routes import Page
from treadle_bot.local.slack.state_file import StateFile
from treadle_bot.local.slack.workspace import GENERAL, Channel, Workspace, channel_id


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
        port: int = 0,
        banner: str | None = None,
        state_file: Path | None = None,
        rate_limits: bool = True,
    ) -> None:
        self._app = Installation(tuple(scopes), tuple(events))
        self.bot_token = self._app.bot_token
        self.app_token = self._app.app_token
        self.signing_secret = self._app.signing_secret
        self._port = port
        self._banner = banner
        self._state_file = state_file
        self._limits = RateLimits(enforced=rate_limits)
        self._faults = Faults()
        self._workspace = Workspace()
        self._workspace.dm(OPERATOR)

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            bound = stack.enter_context(socket.create_server((ADDRESS, self._port)))
            if self._state_file:
                await stack.enter_async_context(StateFile(self._state_file, self._workspace).kept())
            routes = self._assemble(f"http://{ADDRESS}:{bound.getsockname()[1]}")
            stack.push_async_callback(self._courier.close)
            await stack.enter_async_context(serving(bound, routes))
            self._running = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._running.aclose()

    def _assemble(self, origin: str) -> list[web.RouteDef]:
        workspace, app = self._workspace, self._app
        files, responses = Files(workspace, origin), Responses(workspace, origin)
        self._sockets = SocketMode(origin)
        self._courier = Courier(self._sockets, self._sockets.arrivals)
        self._people = People(workspace, app, self._courier, responses)
        methods = [
            *auth_methods(origin, self._sockets.url),
            *Chat(workspace, app, self._limits).methods(),
            *Conversations(workspace, app).methods(),
            *Reactions(workspace).methods(),
            *files.methods(),
        ]
        self._gateway = Gateway(app, methods, self._limits, self._faults)
        page = Page(workspace, self._people, self._banner)
        self.api_url, self.page_url = f"{origin}/api/", origin + page.path
        parts = (self._gateway, files, responses, self._sockets, page)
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

    def dm(self, user: str) -> str:
        return self._workspace.dm(user).id

    async def connected(self) -> None:
        """Wait for a Socket Mode connection."""
        await self._sockets.connected()

    def deliver_over_http(self, url: str) -> None:
        self._courier.transport = SignedHttp(url, self.signing_secret)

    # What people do

    async def command(
        self, text: str, user: str = OPERATOR, channel: str = GENERAL, *, raw: bool = False
    ) -> Ack:
        """Run `/loop text`. Raises `NotAcknowledged`, or `Refusal` if the ack is malformed."""
        return await self._people.command(text, user, channel, raw=raw)

    async def say(
        self,
        text: str,
        user: str = OPERATOR,
        channel: str = GENERAL,
        thread_ts: str | None = None,
        *,
        raw: bool = False,
    ) -> Message:
        """Post as a person. Events that the app does not acknowledge are retried later."""
        return await self._people.say(text, user, channel, thread_ts, raw=raw)

    async def redeliver(self, message: Message) -> None:
        await self._people.announce(message, retry=1)

    async def click(
        self, message: Message, action_id: str, user: str = OPERATOR, *, value: str | None = None
    ) -> Ack:
        """Click a button of this snapshot, however stale. `value` picks among equal ids."""
        return await self._people.click(message, action_id, value, user)

    def delete(self, message: Message) -> None:
        self._workspace.delete(message)

    # What people see

    def messages(self, channel: str = GENERAL) -> list[Message]:
        return _copies(m for m in self._workspace.posted_in(channel) if not m.thread_ts)

    def thread(self, message: Message) -> list[Message]:
        return _copies(self._workspace.replies(message.channel, message.thread_ts or message.ts))

    def ephemerals(self, user: str = OPERATOR) -> list[Message]:
        return _copies(m for m in self._workspace.everything() if m.only_for == user)

    # The Web API under strain

    @property
    def calls(self) -> list[Call]:
        return list(self._gateway.calls)

    def fail(
        self, method: str, error: str = "internal_error", times: int = 1, *, retry_after: int = 1
    ) -> None:
        self._faults.fail(method, error, times, retry_after)

    def lose_reply(self, method: str, times: int = 1) -> None:
        """Carry the next successful calls out, then drop their connections."""
        self._faults.lose_reply(method, times)

    def delay(self, method: str, seconds: float) -> None:
        """Carry calls out at once and hold their replies. 0 also releases those being held."""
        self._faults.delay(method, seconds)

    @property
    def down(self) -> bool:
        return self._faults.down

    @down.setter
    def down(self, down: bool) -> None:
        self._faults.down = down


def _copies(messages: Iterable[Message]) -> list[Message]:
    return [message.model_copy(deep=True) for message in messages]
