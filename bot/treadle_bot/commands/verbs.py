"""Every verb, and what it takes."""

from dataclasses import dataclass

from treadle_bot.commands.options import LOOP_OPTIONS, MAX_COST, MAX_TICKS, Option
from treadle_core.units import parse_count


@dataclass(frozen=True)
class Verb:
    name: str
    takes: str
    summary: str
    options: tuple[Option, ...] = ()
    terminal_only: bool = False

    @property
    def prints_json(self) -> bool:
        return self.name not in ("help", "serve", "demo", "init", "mcp")

    @property
    def usage(self) -> str:
        switches = [f"[{option.flag} {option.value}".strip() + "]" for option in self.options]
        shown = switches if len(switches) <= 2 else ["[options]"]
        return " ".join(filter(None, [self.name, self.takes, *shown]))


def _port(text: str) -> int:
    if not 0 < (port := parse_count(text)) < 1 << 16:
        raise ValueError("needs a port from 1 to 65535")
    return port


_PORT = Option("port", "N", "The port to listen on", _port)
_NO_BROWSER = Option("no-browser", "", "Only print the page's link")

_SHARED = (
    Verb("start", "GOAL", "Start a loop", LOOP_OPTIONS),
    Verb("list", "", "Show the live loops", (Option("all", "", "Those that have ended too"),)),
    Verb("status", "ID", "Show one loop. The start of an id is enough"),
    Verb("log", "ID", "Show its ticks and what the agent printed"),
    Verb("diff", "ID", "Show its change"),
    Verb("stop", "ID", "End it now and keep the work", (Option("all", "", "Every live loop"),)),
    Verb("say", "ID TEXT", "Steer it, or answer its question"),
    Verb("resume", "ID", "Go on, also after an ending", (MAX_TICKS, MAX_COST)),
    Verb("approve", "ID", "Accept what it waits for"),
    Verb("reject", "ID [WHY]", "Refuse what it waits for"),
    Verb("halt", "", "Interrupt and hold all loops, and refuse new ones"),
    Verb("unhalt", "", "Let them go on"),
    Verb("help", "[VERB]", "Show this, or one verb's options"),
)
_TERMINAL = (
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
VERBS = {verb.name: verb for verb in (*_SHARED, *_TERMINAL)}
