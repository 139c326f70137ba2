"""Commands that change nothing: `help`, `list`, `status`, `diff` and `log`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from textwrap import indent

from pydantic import JsonValue

from treadle_bot.views import overview
from treadle_bot.views.evidence import command_of, output_of
from treadle_bot.views.history import job_line
from treadle_bot.views.json import loop_data, tick_data
from treadle_bot.views.parts import Line, Listing, Part, View, sentence
from treadle_core.features.race.state import RaceState
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Ticked
from treadle_core.loop.states import Running
from treadle_core.store.reader import JobRecord, with_proved_checks
from .call import Answer, CommandCall
from .help import help_view

ROWS_IN_CHAT = 40
MAX_LOG_CHARACTERS = 20_000_000


def show_help(call: CommandCall) -> Answer:
    return Answer(help_view(call.command.text, in_terminal=call.in_terminal))


def list_loops(call: CommandCall) -> Answer:
    most = None if call.in_terminal else ROWS_IN_CHAT
    wants_all = "all" in call.command.options
    found = (call.engine.latest if wants_all else call.engine.live)(most and most + 1)
    if not found:
        return Answer(sentence("No loops yet." if wants_all else _none_live(call)), [])
    # Masking whole loops is slow. A row shortens only the goal, and the JSON nothing.
    mask = call.mask
    rows = [loop.but(spec=loop.spec.but(goal=mask(loop.spec.goal))) for loop in found]
    data = mask.json([*map(loop_data, found)]) if call.in_terminal else None
    return Answer(overview.listing(rows, most), data)


def status(call: CommandCall) -> Answer:
    loop = call.engine.files.at_hand(call.loop()) if call.in_terminal else call.loop()
    view = overview.status(loop, datetime.now(UTC), call.engine.worker_of(loop))
    return Answer(view, loop_data(loop), (loop,))


def diff(call: CommandCall) -> Answer:
    loop = call.loop()
    patch = call.engine.files.diff(loop)
    if not patch:
        said = f"Loop {loop.id} has changed nothing yet."
        if loop.has_ended:
            said = f"Loop {loop.id} has committed nothing."
        return Answer(sentence(said), "", (loop,))
    listing = Listing(patch, f"{loop.id}.diff", is_asked_for=True)
    return Answer(View(f"The change of loop {loop.id}", (listing,)), patch, (loop,))


def notes(call: CommandCall) -> Answer:
    loop = call.loop()
    parts: list[Part] = [Listing(loop.notes.text, f"{loop.id}-state.md", is_asked_for=True)]
    if (run := loop.proof.run if loop.proof else loop.check) and run.output.strip():
        parts += [
            Line(command_of(run, loop), f" {run.result}"),
            *output_of(run.output, f"{loop.id}-check.txt"),
        ]
    return Answer(View(f"The notes of loop {loop.id}", tuple(parts)), loop.notes.text, (loop,))


def log(call: CommandCall) -> Answer:
    loop = call.loop()
    records = _history(call, loop)
    ticks: list[JsonValue] = [*_ticks(records)]
    text = "".join(reversed([*_jobs_from_the_last(call, loop, records)]))
    for row in loop[RaceState].rows:
        attempt = _history(call, call.engine.find(row.id))
        ticks += [{"attempt": row.id, **tick} for tick in _ticks(attempt)]
        text += f"Attempt {row.id}, {row.entrant}, {row.state}: see `log {row.id}`\n"
    listing = Listing(
        text or "Nothing has run yet.", f"{loop.id}-log.txt", "end", is_asked_for=True
    )
    return Answer(View(f"The log of loop {loop.id}", (listing,)), ticks, (loop,))


def _history(call: CommandCall, loop: Loop) -> list[JobRecord]:
    mask = call.mask
    return [r._replace(finished=mask.model(r.finished)) for r in call.engine.history(loop)]


def _jobs_from_the_last(call: CommandCall, loop: Loop, records: list[JobRecord]) -> Iterator[str]:
    """In that order, so that it is the oldest output which does not fit."""
    logs = call.engine.files.agent_logs(loop)
    lines = {record.finished.job: job_line(record, loop) for record in records}
    if isinstance(loop.state, Running):
        lines[loop.jobs] = "Under way"
    room = MAX_LOG_CHARACTERS
    for job, line in reversed(lines.items()):
        printed = logs[job].read_text("utf-8", "replace") if job in logs and room > 0 else ""
        room -= len(printed)
        if line:
            yield f"{line}\n{indent(printed, '    ')}"


def _ticks(records: list[JobRecord]) -> Iterator[dict[str, JsonValue]]:
    for record in with_proved_checks(records):
        if isinstance(tick := record.finished.outcome, Ticked):
            yield tick_data(record, tick)


def _none_live(call: CommandCall) -> str:
    halted = " Treadle is halted." if call.engine.is_halted else ""
    return f"No loop is live. `list --all` shows those that have ended.{halted}"
