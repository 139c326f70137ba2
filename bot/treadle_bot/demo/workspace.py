"""The local Slack with Treadle installed in it."""

import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from treadle_bot.demo.slack_server import LocalSlack
from treadle_bot.slack import manifest
from treadle_bot.slack.app import Installation


@asynccontextmanager
async def local_slack(
    *, port: int = 0, banner: str | None = None, state_file: Path | None = None, speed: float = 1
) -> AsyncIterator[tuple[LocalSlack, Installation]]:
    """At any speed but 1, Slack's rate limits are off."""
    async with LocalSlack(
        manifest.SCOPES,
        manifest.EVENTS,
        shortcuts=manifest.SHORTCUTS,
        port=port,
        banner=banner,
        state_file=state_file,
        rate_limits=speed == 1,
    ) as slack:
        installation = Installation(
            bot_token=slack.bot_token,
            api_url=slack.api_url,
            app_token=slack.app_token,
            operators=(slack.operator,),
            speed=speed,
        )
        yield slack, installation


def announce(slack: LocalSlack, *, open_browser: bool) -> None:
    print(f"Open {slack.page_url}", flush=True)
    # With no screen, Python would start a text browser in this very terminal.
    has_a_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if open_browser and has_a_screen:
        threading.Thread(target=webbrowser.open, args=(slack.page_url,), daemon=True).start()
