"""Puts together everything that listens to Slack."""

import asyncio
from collections.abc import Collection

from slack_bolt.async_app import AsyncApp

from treadle_bot.slack.inbound.auth_middleware import OperatorMiddleware
from treadle_bot.slack.inbound.command_handler import CommandHandler
from treadle_bot.slack.inbound.form import StartForm
from treadle_bot.slack.inbound.home_tab import HomeTab
from treadle_bot.slack.inbound.listeners import Listeners
from treadle_bot.slack.inbound.operators import Operators
from treadle_bot.slack.inbound.replies import Replies
from treadle_bot.slack.inbound.steering import Steering
from treadle_bot.slack.inbound.threads import Threads
from treadle_bot.slack.inbound.user_message import Bot
from treadle_bot.slack.web import Web
from treadle_core.engine.engine import Engine


class InboundApp:
    def __init__(
        self, engine: Engine, web: Web, bot: Bot, extra_operators: Collection[str]
    ) -> None:
        self._operators = operators = Operators(engine.settings, web, extra_operators)
        self._replies = replies = Replies(engine, web)
        handler = CommandHandler(engine, replies)
        steering = Steering(engine, web, handler, replies)
        self._threads = threads = Threads(engine, web, bot, operators, steering)
        self._home = home = HomeTab(engine, web, operators)
        self._gate = OperatorMiddleware(engine, bot, operators, threads, replies)
        form = StartForm(engine, web, handler)
        self._listeners = Listeners(
            engine, web, bot, handler, replies, steering, threads, form, home
        )

    def register(self, app: AsyncApp) -> None:
        app.use(self._gate.admit)
        self._listeners.register(app)

    def suspect_a_gap(self) -> None:
        self._threads.suspect_a_gap()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._threads.catch_up())
                tasks.create_task(self._operators.keep_fresh())
                tasks.create_task(self._home.keep_fresh())
        finally:
            self._replies.drop_all()
