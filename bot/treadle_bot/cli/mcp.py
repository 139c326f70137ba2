"""`treadle mcp`: let another agent start and follow loops."""

import asyncio
import os
import pwd
import signal
from pathlib import Path

from treadle_bot.commands.grammar import Command
from treadle_bot.mcp.server import serve_mcp
from treadle_core.origin import Origin, act_for
from .screen import Screen
from .startup import terminal_engine


def mcp(_command: Command, screen: Screen) -> int:
    engine = terminal_engine(screen)
    act_for(Origin(user=f"mcp:{_account()}"))
    # A thread that waits for input would hold up a gentler exit, and there is nothing to save.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve_mcp(engine, Path.cwd()))
    return 0


def _account() -> str:
    """Not from USER or LOGNAME, because the client sets this process's environment."""
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return f"uid {os.getuid()}"
