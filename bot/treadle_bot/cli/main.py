"""The entry point: parses the command line, and runs the verb's handler."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from pkgutil import resolve_name

from treadle_bot.commands.grammar import Command, parse_argv
from treadle_bot.commands.help import help_view
from treadle_bot.commands.options import JSON, exact
from treadle_core.errors import Refused
from .screen import Screen

REFUSED = 2
# By name, so that no command pays for importing what only the others need.
_HANDLERS = {
    "run": "loops:run",
    "ask": "loops:ask",
    "watch": "loops:watch",
    "verify": "verify:verify",
    "mcp": "mcp:mcp",
    "serve": "serve:serve",
    "worker": "worker:run_worker",
    "migrate": "worker:migrate",
    "demo": "demo:demo",
    "init": "init:init",
    "doctor": "doctor:doctor",
    "prune": "prune:prune",
    "backup": "backup:backup",
}


def main() -> None:
    argv = [os.fsencode(word).decode(errors="replace") for word in sys.argv[1:]]
    screen = Screen(as_json=any(exact(word, [JSON]) for word in argv))
    try:
        if argv == ["--version"]:
            print(f"treadle {version('treadle')}")
        else:
            sys.exit(_dispatch(parse_argv(argv), screen))
    except Refused as refusal:
        screen.refuse(str(refusal))
        sys.exit(REFUSED)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)


def _dispatch(command: Command, screen: Screen) -> int:
    screen.as_json = command.options.pop("json", False) is True
    if command.verb.name == "help":
        screen.result(help_view(command.text, in_terminal=True), None)
        return 0
    name = _HANDLERS.get(command.verb.name, "loops:carry_out")
    handler: Callable[[Command, Screen], int] = resolve_name(f"{__package__}.{name}")
    gc.freeze()
    # `list` keeps all that it loads, and looking through that would take a third of its time.
    if command.verb.name != "list":
        gc.enable()
    try:
        return handler(command, screen)
    finally:
        # Or the interpreter would look through it all once more as it exits.
        gc.freeze()
