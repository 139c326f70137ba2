"""The Home tab: what needs a person, what runs, what has ended, and today's spend."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal

from treadle_core.engine.worker_info import WorkerInfo
from treadle_core.features.approval.rules import Approval
from treadle_core.features.assistant.state import AwaitingAgreement
from treadle_core.features.race.state import RaceState
from treadle_core.features.review.state import ReviewBlocked
from treadle_core.features.routines.records import Day, ReportedAlarm
from treadle_core.loop.model import Loop
from treadle_core.loop.states import DoubtfulCheck, HaltHold, Question, RefusedHosts, Waiting
from treadle_core.text import head
from treadle_core.units import count, usd
from .assistant import where
from .buttons import card_buttons, decisions
from .digest import alarm_line
from .overview import opening_of, used_by
from .parts import (
    Aside,
    Button,
    Buttons,
    Code,
    Heading,
    Line,
    Link,
    Part,
    Quote,
    Strong,
    View,
    marked_up,
)
from .race import questions
from .status import status_of

# At three blocks a row, all of Home and its lessons stay under Slack's hundred.
ROWS = 5
BACK_HOME = "home"
_WORKERS = 20
_ABOUT = "Treadle runs coding agents in loops, and hands back a git branch with proof."

FOR_OUTSIDERS = View("Treadle", (Line(_ABOUT), Line("Only its operators can see and run loops.")))


def home(
    live: Sequence[Loop],
    ended: Sequence[Loop],
    alarms: Sequence[ReportedAlarm],
    today: Day,
    limit: Decimal,
    *,
    is_halted: bool,
    links: Mapping[str, str],
) -> View:
    at_least, spent = "at least " if today.unpriced else "", today.spent
    parts: list[Part] = [Line(Strong("Spent today"), f"  {at_least}{usd(spent)} of {usd(limit)}")]
    held = [loop for loop in live if loop.waits_for(HaltHold)]
    live = [loop for loop in live if not loop.waits_for(HaltHold)]
    if is_halted:
        held_up = count(len(held), "loop")
        parts += [
            Line(
                "⛔ ",
                Strong("Halted."),
                f" Nothing runs{f', which holds up {held_up}' if held else ''}.",
            ),
            Buttons((Button("Unhalt", "unhalt"),)),
        ]
    if not (live or ended or held):
        parts.append(marked_up(f"{_ABOUT} Mention it or send it a message, in plain words."))
    parts += map(alarm_line, alarms[:ROWS])
    others = [loop for loop in live if not _is_asking(loop)]
    parts += _section("Needs you", [loop for loop in live if _is_asking(loop)], links)
    parts += _section("Running", [loop for loop in others if not loop.is_at_rest], links)
    parts += _section("Waiting", [loop for loop in others if loop.is_at_rest], links)
    parts += _section("Ended lately", ended[:ROWS], links)
    return View("Treadle", tuple(parts), keeps_buttons=True)


def with_a_way_back(answer: View) -> View:
    back = Buttons((Button("← All loops", BACK_HOME),))
    return View(answer.summary, (back, *answer.parts), keeps_buttons=True)


def workers(members: Sequence[WorkerInfo]) -> Iterator[Part]:
    yield Heading("Workers")
    if not members:
        yield marked_up("⚠️ None is running, so no loop moves. Run `treadle worker`.")
    for member in members[:_WORKERS]:
        unreachable = sum(map(bool, member.profile.reach.values()))
        lack = f" · ⚠️ cannot reach {count(unreachable, 'repository', 'repositories')}"
        yield Line(Code(member.name), f" {member.standing}", lack * bool(unreachable))
    if members[_WORKERS:]:
        yield marked_up(f"And {len(members) - _WORKERS} more. `treadle doctor` lists them all.")


def _is_asking(loop: Loop) -> bool:
    attempts = loop[RaceState].present_rows
    return loop.needs_a_person or any(attempt.needs_a_person for attempt in attempts)


def _section(title: str, loops: Sequence[Loop], links: Mapping[str, str]) -> Iterator[Part]:
    if loops:
        yield Heading(title)
    for loop in loops[:ROWS]:
        link = (" · ", Link(links[loop.id], "Open")) if loop.id in links else ()
        (icon, state, why), gap = status_of(loop), "\n" * (loop is not loops[0])
        if loop.waits_for(AwaitingAgreement):
            state = "Its plan waits to be started"
        yield Line(gap, Strong(opening_of(loop)), *link)
        yield Line(f"{icon.glyph} {state}", f" · {why}" * (why != where(loop)))
        if isinstance(loop.state, Waiting) and isinstance(loop.state.reason, Question):
            yield Quote(head(loop.state.reason.text, 300))
        yield from questions(loop)
        project = loop.spec.project.name if loop.spec.project else "no project"
        yield Aside((f"{project} · {used_by(loop)} · {loop.id}",))
        if buttons := _buttons(loop):
            yield Buttons(buttons)
    if len(loops) > ROWS:
        yield Aside((f"And {len(loops) - ROWS} more. /loop list shows them.",))


def _buttons(loop: Loop) -> tuple[Button, ...]:
    """No Approve here: it belongs beside the diff or the findings that it decides on."""
    if loop.waits_for(Approval, ReviewBlocked, RefusedHosts, DoubtfulCheck):
        return (Button("See why", f"status {loop.id}"),)
    if loop.waits_for(AwaitingAgreement):
        return (Button("See the plan", f"status {loop.id}"),)
    if loop.needs_a_person or loop.has_ended:
        return decisions(loop)
    return tuple(
        button for button in card_buttons(loop) if button.verb in ("pause", "resume", "stop")
    )
