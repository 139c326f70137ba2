"""`treadle serve`: run every loop, and connect to Slack."""

import asyncio
import logging
import os

from treadle_bot.cli.lifetime import until_signalled
from treadle_bot.cli.screen import Screen
from treadle_bot.commands.grammar import Command
from treadle_bot.local.workspace import announce, local_slack
from treadle_bot.server import serving
from treadle_bot.slack.app import HTTP_PATH, Installation
from treadle_core.engine.engine import Engine
from treadle_core.logs import JsonLines
from treadle_core.refusal import Refused

HTTP_HOST, HTTP_PORT = "127.0.0.1", 3000


def serve(command: Command, screen: Screen) -> int:
    engine = Engine(os.environ)
    if {"local", "http"} <= command.options.keys():
        raise Refused("Use --local or --http, not both.")
    if "host" in command.options and "http" not in command.options:
        raise Refused("--host is for --http. The local page listens on this machine only.")
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(lambda text: engine.settings.last_good().mask(text)))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in ("treadle_core", "treadle_bot"):
        logging.getLogger(package).setLevel(logging.INFO)
    until_signalled(
        (_locally if "local" in command.options else _for_real)(engine, command, screen)
    )
    return 0


async def _for_real(engine: Engine, command: Command, screen: Screen) -> None:
    settings = engine.settings.strict()
    host, port = str(command.options.get("host", HTTP_HOST)), command.number("port") or HTTP_PORT
    installation = Installation.find(
        settings.env, (host, port) if "http" in command.options else None
    )
    if not settings.config.operators:
        screen.remark(
            f"{engine.home.config} lists no `operators`, so nobody in Slack may do anything."
        )
    async with serving(engine, installation):
        way = f"http://{host}:{port}{HTTP_PATH}" if installation.address else "Socket Mode"
        print(f"Treadle is serving ({way}). Ctrl-C leaves, and running ticks go on.", flush=True)
        await asyncio.Event().wait()


async def _locally(engine: Engine, command: Command, _screen: Screen) -> None:
    kept_in = engine.home.path / "local-slack.json"
    async with (
        local_slack(port=command.number("port") or 0, state_file=kept_in) as (slack, installation),
        serving(engine, installation),
    ):
        announce(slack, open_browser="no_browser" not in command.options)
        await asyncio.Event().wait()
