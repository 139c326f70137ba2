"""`treadle prune`: lists old workspaces, and with `--apply` deletes what is spare."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from pydantic import JsonValue

from treadle_bot.commands.grammar import Command
from treadle_bot.views.parts import Code, Line, Strong, View, marked_up, sentence
from treadle_core.admin.prune import PrunableWorkspace, classify, delete_spare
from treadle_core.engine.engine import Engine
from treadle_core.errors import Refused
from treadle_core.units import count, size
from treadle_core.workspace.git import printable
from .screen import Screen
from .startup import terminal_engine

OLDER_THAN = timedelta(days=7)
_COLUMNS = "  {:9}  {:>8}  {:>8}  {:>8}  {:7}  {}"
_DONE = {"remove": "removed", "trim": "trimmed", "keep": "kept"}


@dataclass(frozen=True)
class PruneRow:
    candidate: PrunableWorkspace
    size: int
    frees: int
    action: str
    reason: str

    @property
    def name(self) -> str:
        return printable(self.candidate.path.name)


def prune(command: Command, screen: Screen) -> int:
    engine, applies = terminal_engine(screen), "apply" in command.options
    given = command.options.get("older_than")
    age = given if isinstance(given, timedelta) else OLDER_THAN
    rows = [
        _applied(engine, found) if applies else _planned(found) for found in classify(engine, age)
    ]
    screen.result(_view(rows, age, applies=applies), [_data(row) for row in rows])
    return int(any(row.action == "failed" for row in rows))


def _planned(found: PrunableWorkspace) -> PruneRow:
    return PruneRow(found, found.size, found.spare_size, found.action, found.reason)


def _applied(engine: Engine, found: PrunableWorkspace) -> PruneRow:
    plan = _planned(found)
    try:
        if found.spare and not delete_spare(engine, found):
            return PruneRow(found, plan.size, 0, "kept", "it was resumed just now")
    except Refused as refusal:
        return PruneRow(found, plan.size, 0, "failed", str(refusal))
    return PruneRow(found, plan.size, plan.frees, _DONE[found.action], found.reason)


def _view(rows: list[PruneRow], age: timedelta, *, applies: bool) -> View:
    if not rows:
        days = f"{age / timedelta(days=1):g}"
        return sentence(f"Nothing to prune among orphans and loops that ended {days}+ days ago.")
    width = max(len("workspace"), *(len(row.name) for row in rows))
    heading = _COLUMNS.format("kind", "ended", "size", "frees", "action", "why")
    lines = (Line(Code(row.name.ljust(width)), _cells(row)) for row in rows)
    title = Line(Strong("workspace".ljust(width) + heading))
    return View("Workspaces", (title, *lines, _total(rows, applies=applies)))


def _cells(row: PruneRow) -> str:
    found, frees = row.candidate, size(row.frees) if row.frees else "-"
    ended = f"{(datetime.now(UTC) - found.loop.since).days}d ago" if found.loop else "-"
    return _COLUMNS.format(found.kind, ended, size(row.size), frees, row.action, row.reason)


def _total(rows: list[PruneRow], *, applies: bool) -> Line:
    freed = [row.frees for row in rows if row.frees]
    if not freed:
        return Line("Nothing was deleted." if applies else "None of this is safe to delete.")
    amount = f"{size(sum(freed))} in {count(len(freed), 'workspace')}"
    said = f"Freed {amount}." if applies else f"Nothing was deleted. `--apply` would free {amount}."
    if any(row.frees and row.candidate.action == "trim" for row in rows):
        said += " A trimmed loop keeps its commits, so `diff` and `resume` still work."
    return marked_up(said)


def _data(row: PruneRow) -> JsonValue:
    return {
        "id": row.name,
        "path": printable(str(row.candidate.path)),
        "kind": row.candidate.kind,
        "reason": row.reason,
        "bytes": row.size,
        "frees_bytes": row.frees,
        "action": row.action,
    }
