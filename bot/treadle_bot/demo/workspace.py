"""The local Slack with Treadle installed in it."""

import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from treadle_bot.slack import manifest
from treadle_bot.slack.app import Installation
from .slack_server.protocol import OPERATOR
from .slack_server.server import LocalSlack


@asynccontextmanager
async def local_slack(
    *, port: int = 0, banner: str | None = None, state_file: Path | None = None
) -> AsyncIterator[tuple[LocalSlack, Installation]]:
    grants = (manifest.SCOPES, manifest.EVENTS)
    async with LocalSlack(
        *grants, shortcuts=manifest.SHORTCUTS, port=port, banner=banner, state_file=state_file
    ) as slack:
        yield slack, installation_in(slack)


def installation_in(slack: LocalSlack) -> Installation:
    app, url = slack.app, slack.api_url
    return Installation(app.bot_token, url, app_token=app.app_token, operators=(OPERATOR,))


def announce(slack: LocalSlack, *, open_browser: bool) -> None:
    print(f"Open {slack.page_url}", flush=True)
    # With no screen, Python would start a text browser in this very terminal.
    has_a_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    if open_browser and has_a_screen:
        threading.Thread(target=webbrowser.open, args=(slack.page_url,), daemon=True).start()
