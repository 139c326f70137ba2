"""The digest: a report on all loops and routines over some days."""

from collections.abc import Iterator

from pydantic import JsonValue

from treadle_core.features.routines.records import Digest, ReportedAlarm
from treadle_core.text import head, one_line
from treadle_core.units import count, moment, usd
from .parts import Aside, Chart, Code, Line, Part, Series, Strong, View, marked_up

ROWS = 8

_ENDINGS = {
    "done": "done",
    "exhausted": "reached a limit",
    "stopped": "stopped",
    "failed": "failed",
}
_WAITS = {
    "question": "needs an answer",
    "approval": "needs approval",
    "plan": "has a plan to start",
    "pull_request": "waits for a merge",
    "stalled": "is stuck",
    "paused": "is paused",
}
_VERDICTS = {
    "accept": "accepted",
    "revise": "sent back",
    "reject": "rejected",
    "no_verdict": "gave no verdict",
}


def digest_view(digest: Digest) -> View:
    span = f"{digest.days[0].day:%-d %b} to {digest.days[-1].day:%-d %b}"
    learned = [Line(Code(x.id), f" {x.stage}: {one_line(x.text, 150)}") for x in digest.learned]
    parts = (
        Line("📊 ", Strong("Digest of all loops"), f" · {span} ({digest.timezone})"),
        *_figures(digest),
        *_section("Alarms", list(_alarms(digest))),
        *_section("Waits for a person", list(_waiting(digest))),
        *_section("Learned", learned),
        *_ratings(digest),
    )
    return View(f"Digest, {span}", parts, chart=_chart(digest))


def digest_data(digest: Digest) -> dict[str, JsonValue]:
    """What is unknown is null, and never 0."""
    lists = digest.model_dump(mode="json", exclude={"kind", "days", "ratings", "concerns"})
    per_result = digest.cost_per_result
    return {
        **lists,
        "cost_usd": None if digest.unpriced else float(digest.spent),
        "cost_per_proved_result_usd": None if per_result is None else float(per_result),
        "days": [
            {"day": day.day.isoformat(), "cost_usd": None if day.unpriced else float(day.spent)}
            for day in digest.days
        ],
        "ratings": [
            {**one.entrant.model_dump(), **one.model_dump(exclude={"entrant"})}
            for one in digest.ratings
        ],
        "alarms": [
            *(alarm.model_dump() for alarm in digest.concerns),
            *({"routine": None, "text": text, "is_paused": False} for text in _unknowns(digest)),
        ],
    }


def _figures(digest: Digest) -> Iterator[Part]:
    ended = [
        f"{digest.endings[state]} {word}"
        for state, word in _ENDINGS.items()
        if digest.endings.get(state)
    ]
    idle = [f"{count(digest.idle_runs, 'run')} with nothing to do"] if digest.idle_runs else []
    reviews = [f"{many} {_VERDICTS[kind]}" for kind, many in digest.verdicts.items() if many]
    figures = {
        "Loops": " · ".join([*(ended or ["none ended"]), *idle]),
        "Spend": f"unknown, at least {usd(digest.spent)}" if digest.unpriced else usd(digest.spent),
        "Cost for each proved result": f"{_per_result(digest)} ({digest.proved:,} proved)"
        if digest.proved or digest.unpriced
        else "nothing was proved",
        "Times an agent said done too early": f"{digest.false_claims:,}",
        "Reviews": " · ".join(reviews) or "none",
    }
    return (Line(Strong(name), f"  {value}") for name, value in figures.items())


def _per_result(digest: Digest) -> str:
    if digest.cost_per_result is not None:
        return usd(digest.cost_per_result)
    is_bounded = digest.proved and digest.spent
    return f"unknown, at least {usd(digest.spent / digest.proved)}" if is_bounded else "unknown"


def _unknowns(digest: Digest) -> Iterator[str]:
    if digest.unpriced:
        yield f"Spend is unknown: {count(digest.unpriced, 'agent run')} reported no cost."
    elif digest.spent and not digest.proved:
        yield "The cost of a proved result is unknown: nothing was proved."


def alarm_line(alarm: ReportedAlarm) -> Line:
    name = (
        (Code(alarm.routine), " is paused. " if alarm.is_paused else " ") if alarm.routine else ()
    )
    return Line("🚨 ", *name, *marked_up(head(alarm.text, 300)).spans)


def _alarms(digest: Digest) -> Iterator[Line]:
    yield from map(alarm_line, digest.concerns)
    yield from (Line(f"⚠️ {text}") for text in _unknowns(digest))


def _waiting(digest: Digest) -> Iterator[Line]:
    for one in digest.waiting:
        why = _WAITS.get(one.reason, "needs a decision")
        yield Line(Code(one.id), f" {why}, since {moment(one.since)} · {one.goal}")


def _ratings(digest: Digest) -> Iterator[Part]:
    rows = [
        Line(
            one_line(str(one.entrant), 60),
            f": {one.skill:.1f} ± {one.doubt:.1f}, over {count(one.races, 'race')}",
        )
        for one in digest.ratings
    ]
    if rows:
        yield from _section("Ratings from all races", rows)
        yield Aside(
            ("The surest first. All start at 25 ± 8.3, and two that overlap may be equal.",)
        )


def _section(title: str, rows: list[Line]) -> Iterator[Part]:
    yield Line("\n", Strong(title), "" if rows else "  nothing")
    yield from rows[:ROWS]
    if rows[ROWS:]:
        yield Line(f"And {len(rows) - ROWS:,} more, which `treadle digest --json` lists.")


def _chart(digest: Digest) -> Chart:
    days = list(enumerate(digest.days))
    series = (
        Series("Known spend", "bars", tuple((n, float(day.spent)) for n, day in days)),
        Series("More is unknown", "bands", tuple((n, 0) for n, day in days if day.unpriced)),
    )
    names = tuple(f"{day.day:%-d %b}" for day in digest.days)
    return Chart("Spend by day", "", "US dollars", series, "digest.png", names)
