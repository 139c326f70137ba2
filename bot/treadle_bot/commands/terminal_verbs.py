"""The verbs that only a terminal has."""

from treadle_bot.commands.options import LOOP_OPTIONS, Option
from treadle_bot.commands.verb import Verb
from treadle_core.units import parse_count


def _port(text: str) -> int:
    if not 0 < (port := parse_count(text)) < 1 << 16:
        raise ValueError("needs a port from 1 to 65535")
    return port


_PORT = Option("port", "N", "The port to listen on", _port)
_NO_BROWSER = Option("no-browser", "", "Only print the page's link")

TERMINAL_VERBS = (
    Verb("run", "GOAL", "Start a loop and watch it. Ctrl-C stops it", LOOP_OPTIONS, True),
    Verb("watch", "ID", "Follow a loop, and drive it if no server does", (), True),
    Verb(
        "serve",
        "",
        "Run all loops, and connect to Slack",
        (
            Option("local", "", "Use a local Slack with a web page, and no workspace"),
            Option("http", "", "Take signed HTTP requests instead of using Socket Mode"),
            Option("host", "ADDRESS", "The address for --http (127.0.0.1)"),
            _PORT,
            _NO_BROWSER,
        ),
        True,
    ),
    Verb(
        "demo",
        "",
        "Show a loop on a scripted model. Needs no account",
        (Option("once", "", "Play the story without pauses, and exit"), _PORT, _NO_BROWSER),
        True,
    ),
)
