"""`treadle backup`: writes the archive, and says how to restore it."""

import os
import shlex
import signal
from pathlib import Path

from treadle_bot.commands.grammar import Command
from treadle_bot.views.parts import View, marked_up
from treadle_core.admin.backup import DUMP, Backup, back_up
from treadle_core.config.settings import LiveSettings
from treadle_core.errors import Refused
from treadle_core.units import count, size
from .screen import Screen


def backup(command: Command, screen: Screen) -> int:
    # So that SIGTERM, like Ctrl-C, leaves nothing half made behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if command.text.endswith("/") and not Path(command.text).expanduser().is_dir():
        raise Refused(f"There is no folder {command.text}. Make it first.")
    with_secrets = "with_secrets" in command.options
    settings = LiveSettings(os.environ, despite_errors=True).last_good()
    made = back_up(settings, Path(command.text), with_secrets=with_secrets)
    in_bytes = made.path.stat().st_size
    screen.result(
        View("A backup", tuple(map(marked_up, _lines(made, in_bytes)))),
        {
            "path": str(made.path),
            "bytes": in_bytes,
            "loops": made.loops,
            "running": made.running,
            "secrets": made.has_secrets,
            "without_vault": [*made.without_checkpoints],
            "incomplete": [*made.incomplete],
        },
    )
    return 0


def _lines(made: Backup, in_bytes: int) -> list[str]:
    lines = [f"Wrote {made.path}: {count(made.loops, 'loop')}, {size(in_bytes)}."]
    if made.running:
        lines.append(f"{made.running:,} running, which a restore takes up as they stood.")
    if made.without_checkpoints:
        lines.append(f"No commits of {', '.join(made.without_checkpoints)}: the workspace is gone.")
    if made.incomplete:
        lines.append(
            "It lacks a work tree or ignored files that only the checkout of "
            f"{', '.join(made.incomplete)} has. Copy those from `workspaces/` in the home."
        )
    lines.append(
        "It includes .env, so keep it as you would the tokens."
        if made.has_secrets
        else "It does not include .env. Keep that elsewhere, or add `--with-secrets`."
    )
    unpack = f"tar -xzf {shlex.quote(str(made.path))} -C HOME_FOLDER"
    lines.append(f"To restore into an empty home: `{unpack}`")
    if made.is_a_dump:
        lines.append(f"Then, into an empty database: `pg_restore --no-owner -d URL {DUMP}`")
    return lines
