"""The engine, as the person at this terminal uses it."""

import getpass
import os
from contextlib import suppress

from treadle_bot.cli.screen import Screen
from treadle_core.app import open_engine
from treadle_core.engine.engine import Engine
from treadle_core.origin import Origin, act_for


def terminal_engine(screen: Screen, *, despite_errors: bool = False) -> Engine:
    engine = open_engine(os.environ, despite_errors=despite_errors)
    screen.mask = engine.settings.last_good().mask
    for warning in engine.warnings():
        screen.remark(warning)
    act_for(Origin(user=_login()))
    return engine


def _login() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"
