"""Routines, and what they and their tripwires post."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import assert_never
from zoneinfo import ZoneInfo

from pydantic import JsonValue

from treadle_core.features.routines.records import (
    Digest,
    NoticeContent,
    Offered,
    Tripped,
    UnreadableRoutine,
)
from treadle_core.features.routines.routine import BadFile, Routine
from treadle_core.features.routines.state import NothingToDo
from treadle_core.features.routines.status import RoutineStatus
from treadle_core.loop.model import Loop
from treadle_core.store.reader import JobRecord
from treadle_core.text import head
from treadle_core.units import count, usd
from .digest import digest_view
from .hooks import describe_outcome
from .parts import (
    Aside,
    Button,
    Buttons,
    Code,
    Line,
    Listing,
    Part,
    Person,
    Strong,
    View,
    marked_up,
    sentence,
)
from .status import status_of

_RESULTS = {"posted": "made its post", "idle": "nothing to do", "waived": "passed over"}
_ALARM_TITLES = {
    "failures": "It keeps failing",
    "silent": "It has gone silent",
    "reviewers": "Reviewers accept everything",
    "audit": "An audit failed",
    "spend": "Spend is far above the usual",
    "github": "Its results cannot be posted to GitHub",
    "unknown": "A measure is unknown",
}


def listing(statuses: Sequence[RoutineStatus]) -> View:
    parts = [part for status in statuses for part in _entry(status)]
    return View(count(len(statuses), "routine"), tuple(parts))


def just_ran(status: RoutineStatus) -> View:
    name, run = status.entry.name, status.last_run
    if status.loops:
        return sentence(
            f"The routine {name} started {', '.join(f'`{x.id}`' for x in status.loops)}."
        )
    if run and run.result == "posted":
        return sentence(f"The routine {name} has a post for its channel.")
    return sentence(f"The routine {name} has nothing to do: {run.detail if run else 'it has run'}.")


def notice(content: NoticeContent) -> View:
    match content:
        case Digest():
            return digest_view(content)
        case Tripped():
            return _tripped(content)
        case UnreadableRoutine(routine=name, problem=problem):
            title = Line("⚠️ ", Strong("A routine cannot be read"), " · ", Code(name))
            after = Aside(("It does not run until its file is mended. The others do.",))
            return View("A routine cannot be read", (title, marked_up(head(problem, 1_500)), after))
        case Offered():
            return _offered(content)
        case _:
            assert_never(content)


def routine_data(status: RoutineStatus) -> dict[str, JsonValue]:
    entry, run = status.entry, status.last_run
    routine = entry if isinstance(entry, Routine) else None
    return {
        "name": entry.name,
        "next_run": _local(status, status.next_run).isoformat() if status.next_run else None,
        "task": routine.task if routine else None,
        "schedule": routine.schedule.cron if routine else None,
        "timezone": routine.schedule.timezone if routine else None,
        "channel": entry.channel,
        "paused": status.record.paused_by is not None,
        "problem": entry.problem if isinstance(entry, BadFile) else None,
        "alarms": [{"wire": alarm.wire, "text": alarm.text} for alarm in status.alarms],
        "daily_cost_usd": float(routine.daily_cost) if routine else None,
        "spent_today_usd": None if _is_unpriced(status) else float(status.spent_today),
        "last_run": run.model_dump(mode="json") if run else None,
    }


def _entry(status: RoutineStatus) -> Iterator[Part]:
    entry, paused_by = status.entry, status.record.paused_by
    if isinstance(entry, BadFile):
        yield Line("⚠️ ", Code(entry.name), " ", Strong("Cannot run"))
        yield marked_up(head(entry.problem, 600))
        return
    if paused_by:
        yield Line("⏸️ ", Code(entry.name), " ", Strong("Paused"), " by ", Person(paused_by))
    elif status.next_run:
        when = f"{_local(status, status.next_run):%a %-d %b %H:%M %Z}"
        yield Line("🚨 " if status.alarms else "🕒 ", Code(entry.name), f" next on {when}")
    yield from (marked_up(head(alarm.text, 400)) for alarm in status.alarms[-2:])
    spent = "unknown" if _is_unpriced(status) else usd(status.spent_today)
    facts = (
        entry.task,
        entry.schedule.in_words,
        f"today {spent} of {usd(entry.daily_cost)}",
        _last(status),
    )
    yield Line("      ", " · ".join(facts))


def _last(status: RoutineStatus) -> str:
    if (run := status.last_run) is None:
        return "not run yet"
    loops = [f"{loop.id} {status_of(loop).title.lower()}" for loop in status.loops]
    detail = f" ({head(run.detail, 200)})" if run.detail else ""
    how = ", ".join(loops) or f"{_RESULTS.get(run.result, run.result)}{detail}"
    return f"last {_local(status, run.at):%-d %b %H:%M}: {how}"


def _is_unpriced(status: RoutineStatus) -> bool:
    return any(alarm.wire == "unknown" for alarm in status.alarms)


def _local(status: RoutineStatus, moment: datetime) -> datetime:
    zone = status.entry.schedule.timezone if isinstance(status.entry, Routine) else "UTC"
    return moment.astimezone(ZoneInfo(zone))


def _tripped(content: Tripped) -> View:
    alarm, about = content.alarm, (" · routine ", Code(content.routine)) if content.routine else ()
    parts: list[Part] = [
        Line("🚨 ", Strong(_ALARM_TITLES[alarm.wire]), *about),
        marked_up(head(alarm.text, 1_500)),
    ]
    buttons = []
    if alarm.output.strip():
        parts.append(Listing(alarm.output, "audit.txt", keep="end"))
    if content.remedy:
        buttons.append(
            Button(content.remedy.title, f"routines take {content.remedy.key}", "primary")
        )
    if content.has_paused:
        parts.append(Aside(("The routine is paused until someone resumes it.",)))
        buttons.append(Button("Resume the routine", f"routines resume {content.routine}"))
    parts += [Buttons(tuple(buttons))] if buttons else []
    return View(f"Tripwire: {_ALARM_TITLES[alarm.wire].lower()}", tuple(parts), keeps_buttons=True)


def _offered(content: Offered) -> View:
    parts: list[Part] = [
        Line("🧭 ", Strong("No loop is at work"), " · here is what one could take on")
    ]
    for offer in content.offers:
        parts.append(Line(Strong(offer.title), f"\n{offer.why}"))
        parts.append(Buttons((Button("Start this", f"routines take {offer.key}"),)))
    parts.append(Aside((f"From the routine {content.routine}. Nothing starts until you press.",)))
    return View("No loop is at work, and there is work on offer", tuple(parts), keeps_buttons=True)


@describe_outcome.register
def _(outcome: NothingToDo, record: JobRecord, loop: Loop) -> str:
    return "Start · the check passes, so there is nothing to do"
