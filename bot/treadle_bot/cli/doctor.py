"""`treadle doctor`: runs every check, and shows each finding with its fix."""

import os
import signal
from collections import Counter
from collections.abc import Iterator
from functools import partial

from rich.table import Column, Table
from rich.text import Text

from treadle_bot.commands.grammar import Command
from treadle_bot.commands.routine_files import read_routine_files
from treadle_bot.views.parts import Line, Strong, marked_up, sentence
from treadle_core.admin.doctor.diagnosis import Diagnosis, failed, guarded, ok
from treadle_core.admin.doctor.run_checks import Doctor
from treadle_core.config.settings import Settings
from treadle_core.features.routines.routine import BadFile
from treadle_core.units import count
from .doctor_slack import examine_slack
from .screen import Screen

_LABELS = {
    "ok": Text("ok  ", "green"),
    "skipped": Text("skip", "dim"),
    "warning": Text("warn", "yellow"),
    "failed": Text("FAIL", "bold red"),
}
_OUTPUT_LINES = 10


def doctor(command: Command, screen: Screen) -> int:
    # So that SIGTERM, like Ctrl-C, leaves nothing half made behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    checks = Doctor(os.environ)
    screen.mask = checks.settings.mask
    findings = []
    for finding in map(screen.mask.model, _findings(checks, screen, "live" in command.options)):
        findings.append(finding)
        if not screen.as_json:
            _show(finding, screen)
    tally = Counter(finding.status for finding in findings)
    screen.result(
        sentence(f"\n{count(tally['failed'], 'failure')}, {count(tally['warning'], 'warning')}."),
        {"ok": not tally["failed"], "checks": [finding.model_dump() for finding in findings]},
    )
    return 1 if tally["failed"] else 0


def _findings(checks: Doctor, screen: Screen, is_live: bool) -> Iterator[Diagnosis]:
    yield from checks.installation()
    yield from checks.agents(is_live=is_live)
    yield from checks.team_tools()
    yield from guarded("routines", partial(_routines, checks.settings), "Correct that file.")
    slack = partial(examine_slack, checks.settings, has_config=checks.has_config, is_live=is_live)
    yield from guarded("slack", slack, "Check SLACK_API_URL, and copy the tokens again.")
    if checks.settings.config.projects and screen.err.is_terminal:
        screen.err.print("Running each project's set-up and check. Ctrl-C ends it.", style="dim")
    yield from checks.projects()


def _routines(settings: Settings) -> Iterator[Diagnosis]:
    for entry in read_routine_files(settings):
        if isinstance(entry, BadFile):
            yield failed("routine", entry.problem, "Correct that file.")
        else:
            yield ok("routine", f"{entry.name}: {entry.schedule.in_words}")


def _show(finding: Diagnosis, screen: Screen) -> None:
    """Long lines are wrapped for a person, and left whole for a pipe."""
    margin = Text.assemble(_LABELS[finding.status], "  ", (finding.check.ljust(15), "bold"), "  ")
    for part in _parts(finding):
        body = screen.draw(part)
        if screen.out.is_terminal:
            row = Table.grid(Column(no_wrap=True), Column(overflow="fold"))
            row.add_row(margin, body)
            screen.out.print(row, soft_wrap=False)
        else:
            screen.out.print(margin, end="")
            screen.out.print(body)
        margin = Text(" " * len(margin))


def _parts(finding: Diagnosis) -> Iterator[Line]:
    yield marked_up(finding.detail)
    for line in (finding.output or "").strip().splitlines()[-_OUTPUT_LINES:]:
        yield Line(f"│ {line}")
    if finding.fix:
        yield Line(Strong("Fix: "), *marked_up(finding.fix).spans)
