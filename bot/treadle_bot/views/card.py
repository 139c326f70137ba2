"""A loop at a glance: a pure function of what is stored, and the time."""

from datetime import datetime, timedelta

from treadle_bot.views import races
from treadle_bot.views.climbs import aim_of, metric_line
from treadle_bot.views.controls import controls
from treadle_bot.views.gates import gate_line, pull_request
from treadle_bot.views.parts import (
    Aside,
    Buttons,
    Code,
    Facts,
    Line,
    Part,
    Person,
    Quote,
    Strong,
    View,
)
from treadle_bot.views.standing import doing, standing
from treadle_core.excerpts import head, one_line
from treadle_core.loop.duties import Issue
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Racing, Running
from treadle_core.units import count, duration, usd

BAR_CELLS = 10
GOAL_CHARACTERS = 600
TREND_POINTS = 6
_SANDBOXES = {"files": "sandbox: files only, network open", "off": "sandbox off"}


def card(loop: Loop, now: datetime, *, names_branch: bool = True) -> View:
    parts: list[Part] = [
        headline(loop),
        Quote(head(loop.spec.goal, GOAL_CHARACTERS)),
        *(
            [Line(Strong("Issue"), f"  {loop.matter.title}")]
            if isinstance(loop.matter, Issue)
            else []
        ),
        Facts(
            {
                "Ticks": _bar(loop),
                "Spend": Line(spend(loop)),
                "Check": Line(trend(loop)),
                "Elapsed": Line(elapsed(loop, now)),
            }
        ),
    ]
    parts += races.rows(loop)
    if loop.climb and not isinstance(loop.state, Racing):
        parts.append(metric_line(loop.climb))
    if not isinstance(loop.state, Racing) and (gates := gate_line(loop)):
        parts.append(gates)
    if isinstance(loop.state, Running) and not loop.state.cut_for:
        parts.append(Line(Strong("Now"), "  ", doing(loop.state)))
    elif names_branch and (request := loop.pull_request):
        parts.append(Line(Strong("Branch"), "  ", Code(loop.branch), " · ", *pull_request(request)))
    elif names_branch and loop.delivery and loop.spec.project:
        parts.append(Line(Strong("Branch"), "  ", Code(loop.branch)))
    parts.append(_understood(loop))
    if buttons := controls(loop):
        parts.append(Buttons(buttons))
    return View(summary(loop), tuple(parts), keeps_buttons=True)


def headline(loop: Loop) -> Line:
    icon, title, why = standing(loop)
    return Line(f"{icon.glyph} ", Strong(title), f" · {why} · ", Code(loop.id))


def summary(loop: Loop) -> str:
    _, title, why = standing(loop)
    return f"Loop {loop.id}: {title} ({why})"


def spend(loop: Loop) -> str:
    limit = usd(loop.budget.max_cost)
    if loop.budget.lent:
        limit += f" ({usd(loop.budget.lent)} lent)"
    if loop.cost is None:
        return f"unknown (limit {limit})"
    return f"{'at least ' if loop.budget.has_gaps else ''}{usd(loop.cost)} of {limit}"


def trend(loop: Loop) -> str:
    if loop.spec.check is None:
        return "none"
    if isinstance(loop.state, Racing):
        return "see each attempt"
    if loop.check is None:
        return "blocked" if loop.reason in ("network", "baseline") else "not run yet"
    if loop.check.failing is None or (loop.check.failing == 0 and not loop.check.passed):
        return "ran no tests" if loop.check.ran_no_tests else loop.check.result
    points = [str(failing) for failing in loop.trend]
    while points[-2:] == ["0", "0"]:
        points.pop()
    if len(points) > TREND_POINTS:
        points = [points[0], "…", *points[2 - TREND_POINTS :]]
    return f"failing tests {' → '.join(points)}"


def elapsed(loop: Loop, now: datetime) -> str:
    """Whole minutes while it runs, so that the clock alone does not redraw the card too often."""
    if loop.is_at_rest:
        return duration(loop.since - loop.created_at)
    minutes = (now - loop.created_at) // timedelta(minutes=1)
    return duration(timedelta(minutes=minutes)) if minutes > 0 else "under a minute"


def _bar(loop: Loop) -> Line:
    used, most = loop.budget.ticks, loop.budget.max_ticks
    if loop.race and not loop.race.is_won:
        return Line(f"up to {most} for each attempt")
    filled = BAR_CELLS if used >= most else min(BAR_CELLS - 1, -(-BAR_CELLS * used // most))
    return Line(Code("█" * filled + "░" * (BAR_CELLS - filled)), f" {used} of {most}")


def _understood(loop: Loop) -> Aside:
    spec = loop.spec
    agent = f"agent: {spec.agent}" + (f" ({one_line(spec.model, 60)})" if spec.model else "")
    facts = [
        f"project: {spec.project.name}" if spec.project else "no project",
        spec.check and f"check: {one_line(spec.check, 300)}",
        aim_of(spec.metric) if spec.metric else None,
        spec.setup and f"set-up: {one_line(spec.setup, 200)}",
        f"a race of {len(spec.field.entrants)}" if spec.field else agent,
        f"{duration(spec.tick_timeout)} a tick",
        f"a critic every {count(spec.critique_every, 'tick')}" if spec.critique_every else None,
        loop.parent and f"{'attempt' if loop.lane else 'child'} of {loop.parent}",
        f"fork of {loop.seed.loop} at tick {loop.seed.at.tick}" if loop.seed else None,
        _SANDBOXES.get(spec.sandbox),
    ]
    return Aside((Person(loop.origin.user), " · ".join(filter(None, facts))))
