"""`treadle serve`: run every loop, and connect to Slack."""

import asyncio
import logging
import os
from contextlib import AsyncExitStack

from treadle_bot.commands.grammar import Command
from treadle_bot.server import serving
from treadle_bot.slack.app import HTTP_PATH, Installation
from treadle_core.app import open_engine
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from .screen import Screen
from .startup import log_as_json, until_signalled
from .webhook import WEBHOOK_PATH, taking_webhooks

log = logging.getLogger(__name__)

HTTP_HOST, HTTP_PORT = "127.0.0.1", 3000


def serve(command: Command, _screen: Screen) -> int:
    engine = open_engine(os.environ)
    if {"local", "http"} <= command.options.keys():
        raise Refused("Use --local or --http, not both.")
    if "host" in command.options and "http" not in command.options:
        raise Refused("--host is for --http. The local page listens on this machine only.")
    for listener in ("monitor", "webhook"):
        if f"{listener}_host" in command.options and listener not in command.options:
            raise Refused(f"--{listener}-host needs --{listener} PORT.")
    log_as_json(engine)
    if engine.lacks_workers:
        log.warning("No worker is running, so no loop moves until you run `treadle worker`")
    until_signalled(_serve(engine, command))
    return 0


async def _serve(engine: Engine, command: Command) -> None:
    """The monitor comes up first, so that it answers while Slack cannot be reached."""
    async with AsyncExitStack() as stack:
        if port := command.number("monitor"):
            # Imported here, as is the local Slack, to keep a plain server's memory down.
            from .monitoring import monitored

            host = str(command.options.get("monitor_host", HTTP_HOST))
            await stack.enter_async_context(monitored(engine, host, port))
            log.info("Serving /healthz and /metrics on %s:%d", host, port)
        if port := command.number("webhook"):
            host = str(command.options.get("webhook_host", HTTP_HOST))
            await stack.enter_async_context(taking_webhooks(engine, host, port))
            log.info("Taking GitHub's webhooks on %s:%d%s", host, port, WEBHOOK_PATH)
        await (_with_local_slack if "local" in command.options else _with_slack)(engine, command)


async def _with_slack(engine: Engine, command: Command) -> None:
    settings = engine.settings.strict()
    host, port = str(command.options.get("host", HTTP_HOST)), command.number("port") or HTTP_PORT
    installation = Installation.find(
        settings.env, (host, port) if "http" in command.options else None
    )
    if not settings.config.operators:
        log.warning("%s lists no operators, so nobody in Slack may do anything", engine.home.config)
    async with serving(engine, installation):
        way = f"http://{host}:{port}{HTTP_PATH}" if installation.address else "Socket Mode"
        print(f"Treadle is serving ({way}). Ctrl-C leaves, and running ticks go on.", flush=True)
        await asyncio.Event().wait()


async def _with_local_slack(engine: Engine, command: Command) -> None:
    from treadle_bot.demo.workspace import announce, local_slack

    kept_in = engine.home.path / "local-slack.json"
    async with (
        local_slack(port=command.number("port") or 0, state_file=kept_in) as (slack, installation),
        serving(engine, installation),
    ):
        announce(slack, open_browser="no_browser" not in command.options)
        await asyncio.Event().wait()
