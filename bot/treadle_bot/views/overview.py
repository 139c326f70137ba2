"""Several loops in a list, and one loop in full."""

from collections.abc import Sequence
from datetime import datetime

from treadle_core.loop.model import Loop
from treadle_core.text import one_line
from treadle_core.units import count
from .buttons import decisions
from .card import card, spend
from .parts import Aside, Buttons, Code, Line, Part, Person, Strong, View
from .reports import details
from .status import status_of

SHOWN_MESSAGES = 5


def listing(loops: Sequence[Loop], most: int | None) -> View:
    parts: list[Part] = [row(loop) for loop in loops[:most]]
    if most and len(loops) > most:
        parts.append(Aside((f"Only the newest {most} are shown. A terminal lists them all.",)))
    return View(count(len(loops), "loop"), tuple(parts))


def row(loop: Loop) -> Line:
    icon, title, _ = status_of(loop)
    rest = f" · {used_by(loop)} · {opening_of(loop)}"
    return Line(f"{icon.glyph} ", Code(loop.id), " ", Strong(title), rest)


def used_by(loop: Loop) -> str:
    ticks = f"{loop.budget.ticks}/{loop.budget.max_ticks} ticks · " * (not loop.traits.is_proposed)
    is_unknown = loop.cost is None and loop.budget.has_gaps
    return f"{ticks}spend {'unknown' if is_unknown else spend(loop)}"


def opening_of(loop: Loop) -> str:
    return one_line(loop.spec.goal.partition("\n\n")[0].lstrip("# "), 60)


def status(loop: Loop, now: datetime, worker: str | None) -> View:
    view = card(loop, now, is_alone=False)
    buttons = [part for part in view.parts if _is_of_the_buttons(part)]
    if loop.traits.is_proposed and (offered := decisions(loop)):
        buttons = [Buttons(offered)]
    rest = [part for part in view.parts if not _is_of_the_buttons(part)]
    if worker:
        rest.append(Aside((f"Worker: {worker}",)))
    receipts = [
        Line(
            Person(message.sender),
            f": {one_line(message.text, 100)} · ",
            Strong(_receipt(message.read_in_tick)),
        )
        for message in loop.messages[-SHOWN_MESSAGES:]
    ]
    return View(view.summary, (*rest, *receipts, *details(loop, has_a_card=True), *buttons))


def _is_of_the_buttons(part: Part) -> bool:
    return isinstance(part, Buttons) or (isinstance(part, Aside) and part.goes_with_the_buttons)


def _receipt(tick: int | None) -> str:
    return "queued" if tick is None else f"read in tick {tick}" if tick else "read"
