"""The engine, as the person at this terminal uses it."""

import getpass
import os
from contextlib import suppress

from treadle_bot.cli.screen import Screen
from treadle_core.engine.engine import Engine
from treadle_core.origin import Origin, act_for


def open_engine(screen: Screen, *, despite_errors: bool = False) -> Engine:
    engine = Engine(os.environ, despite_errors=despite_errors)
    screen.mask = engine.settings.last_good().mask
    if engine.store.is_shared and engine.home.database.exists():
        screen.remark("This home's SQLite loops are not in Postgres. `treadle migrate` moves them.")
    act_for(Origin(user=_login()))
    return engine


def _login() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid {os.getuid()}"
