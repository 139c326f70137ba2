"""The verbs that only a terminal has."""

import re
from datetime import timedelta

from treadle_bot.commands.options import LOOP_OPTIONS
from treadle_bot.commands.verb import Verb
from treadle_core.options import Option
from treadle_core.units import parse_count


def _port(text: str) -> int:
    if not 0 < (port := parse_count(text)) < 1 << 16:
        raise ValueError("needs a port from 1 to 65535")
    return port


def _days(text: str) -> timedelta:
    if not (days := re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]+)?) ?(?:d|days?)?", text.lower())):
        raise ValueError("needs a number of days, such as 7")
    return timedelta(days=float(days[1]))


_PORT = Option("port", "N", "The port to listen on", _port)
_NO_BROWSER = Option("no-browser", "", "Only print the page's link")

TERMINAL_VERBS = (
    Verb("run", "GOAL", "Start a loop and watch it. Ctrl-C stops it", LOOP_OPTIONS, True),
    Verb("watch", "ID", "Follow a loop, and drive it if no server does", (), True),
    Verb("mcp", "", "Let another agent start and follow loops, over MCP", (), True),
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
            Option("monitor", "PORT", "Serve /healthz and /metrics on this port", _port),
            Option("monitor-host", "ADDRESS", "The address for --monitor (127.0.0.1)"),
            Option("webhook", "PORT", "Take GitHub's signed webhooks on this port", _port),
            Option("webhook-host", "ADDRESS", "The address for --webhook (127.0.0.1)"),
        ),
        True,
    ),
    Verb(
        "worker",
        "[NAME]",
        "Run loops for a Postgres database that several machines share",
        (Option("drain", "", "Have this home's worker, or NAME, finish its jobs and leave"),),
        True,
    ),
    Verb("migrate", "", "Move this home's SQLite database into Postgres", (), True),
    Verb("init", "", "Set up Slack, the model, an operator and a project", (), True),
    Verb("doctor", "", "Check the installation, and name each fix", (), True),
    Verb(
        "prune",
        "",
        "List old workspaces, and delete what is safe to",
        (
            Option("apply", "", "Delete. Without this, it only lists"),
            Option("older-than", "DAYS", "How long ago a loop must have ended (7)", _days),
        ),
        True,
    ),
    Verb(
        "backup",
        "[FILE]",
        "Write one archive of all loops, also while they run",
        (Option("with-secrets", "", "Include .env"),),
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
