"""A bare Bolt app, for testing the local Slack itself."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp.test_utils import TestServer
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.web.async_client import AsyncWebClient

from tests.harness.slack import DrivenSlack


class Bot:
    """Acknowledges with `answer`, and keeps the requests."""

    def __init__(self, slack: DrivenSlack) -> None:
        self.slack = slack
        self.client = AsyncWebClient(slack.bot_token, base_url=slack.api_url)
        self.app = AsyncApp(client=self.client, signing_secret=slack.signing_secret)
        self.answer = {}
        self.requests = asyncio.Queue()

        async def keep(ack, request):
            self.requests.put_nowait(request)
            await ack(**self.answer)

        self.app.command("/loop")(keep)
        self.app.action("stop")(keep)
        self.app.view("new")(keep)
        self.app.message_shortcut("start")(keep)
        for event in ("message", "app_mention", "app_home_opened"):
            self.app.event(event)(keep)

    async def body(self) -> dict:
        return (await self.requests.get()).body

    @asynccontextmanager
    async def over_socket(self) -> AsyncIterator[None]:
        handler = AsyncSocketModeHandler(self.app, self.slack.app_token)
        await handler.connect_async()
        await self.slack.connected()
        try:
            yield
        finally:
            await handler.close_async()

    @asynccontextmanager
    async def over_http(self) -> AsyncIterator[None]:
        async with TestServer(self.app.web_app(), host="127.0.0.1") as server:
            self.slack.deliver_over_http(str(server.make_url("/slack/events")))
            yield
