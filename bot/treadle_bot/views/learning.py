"""A project's lessons, rules and guards, as lists, as JSON and in a loop's last post."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import JsonValue

from treadle_core.features.learning.lessons import Lesson
from treadle_core.features.learning.state import (
    RULE_CHARACTERS,
    RULES,
    LessonChange,
    Reflect,
    Reflected,
)
from treadle_core.loop.model import Loop
from treadle_core.store.reader import JobRecord
from treadle_core.text import head
from treadle_core.units import count, moment
from .hooks import cost_of, describe_job, describe_outcome
from .parts import (
    Aside,
    Button,
    Buttons,
    Code,
    Heading,
    Line,
    Listing,
    Part,
    Person,
    Quote,
    Strong,
    View,
    marked_up,
)

ROWS_AT_HOME = 8
_ICONS = {"lesson": "🌱", "rule": "📌", "guard": "🔒", "retired": "💤"}
_REACH = {
    "lesson": "told to loops with a similar goal; a rule is told to all",
    "rule": "told to every loop",
}
_CHANGES = {
    "learned": "Learned",
    "repeated": "Learned again",
    "became_a_rule": "Now a rule",
    "fell": "No longer a rule",
    "proposal": "Needs your decision",
    "offer": "Has proved useful",
}


def listing(
    lessons: Sequence[Lesson],
    now: datetime,
    most: int | None,
    page: int = 1,
    more_options: str = "",
) -> View:
    start = (page - 1) * (most or 0)
    shown = lessons[start : most and start + most]
    parts = [part for lesson in shown for part in entry(lesson, now)]
    if most and (more := lessons[start + most :]):
        command = f"rules list --project {more[0].project} --page {page + 1}{more_options}"
        parts.append(Buttons((Button(f"Show more ({len(more)} left)", command),)))
    return View(count(len(lessons), "lesson"), tuple(parts), keeps_buttons=True)


def without_room(lessons: Sequence[Lesson]) -> Iterator[Part]:
    if lessons:
        ids = head(", ".join(one.id for one in lessons), 300)
        yield marked_up(
            f"⚠️ A prompt has room for {RULES} rules or {RULE_CHARACTERS:,} characters, so agents "
            f"are not told these: {ids}. A guard is still enforced. `rules remove ID` makes room."
        )


def entry(lesson: Lesson, now: datetime, title: str | None = None) -> Iterator[Part]:
    form = lesson.form
    name = Strong(title or form.stage.capitalize())
    yield Line(f"{_ICONS[form.stage]} ", name, " ", Code(lesson.id), f"  {form.text}")
    if form.guard and (form.stage == "guard" or lesson.offer(now) == "guard"):
        yield marked_up(
            f"{'Enforced' if form.stage == 'guard' else 'Code can enforce it'}: {form.guard}"
        )
    if proposal := lesson.proposal:
        yield Line(
            "This goes against it:" if proposal.kind == "contradiction" else "Better wording:"
        )
        yield Listing(f"- {form.text}\n+ {proposal.text}", f"{lesson.id}.diff")
        yield Quote(proposal.evidence)
    yield Aside((_evidence(lesson),))
    if buttons := _buttons(lesson, now):
        yield Buttons(buttons)


def at_home(lessons: Sequence[Lesson], now: datetime) -> Iterator[Part]:
    """Those that wait for a click come first."""
    if lessons:
        yield Heading("Learned")
    ranked = sorted(
        lessons, key=lambda one: (not (one.proposal or one.offer(now)), one.form.stage != "lesson")
    )
    yield from listing(ranked[:ROWS_AT_HOME], now, None).parts
    if more := ranked[ROWS_AT_HOME:]:
        yield marked_up(f"And {len(more)} more. `/loop rules list` shows all of a project.")


def learned(changes: Sequence[LessonChange], now: datetime) -> Iterator[Part]:
    for change in changes:
        yield from entry(change.lesson, now, _CHANGES[change.what])


def receipts(lesson: Lesson, now: datetime) -> View:
    lines = (Line(f"{moment(r.at)} · {r.what} · ", Person(r.by)) for r in lesson.receipts)
    undo = marked_up(f"`rules revert {lesson.id}` undoes the last change.")
    return View(
        f"{lesson.id} is now a {lesson.form.stage}",
        (*entry(lesson, now), *lines, undo),
        keeps_buttons=True,
    )


def lesson_data(lesson: Lesson, now: datetime) -> dict[str, JsonValue]:
    form = lesson.form.model_dump(mode="json", include={"text", "stage", "guard"})
    counts = lesson.model_dump(
        mode="json", include={"applied", "held", "contradictions", "repeats"}
    )
    return {
        "id": lesson.id,
        "project": lesson.project,
        **form,
        "confidence": round(lesson.confidence, 3),
        "evidence": {**counts, "loops": len(lesson.applied_in)},
        "source_loop": lesson.source_loop,
        "offer": lesson.offer(now),
        "proposal": lesson.proposal.model_dump(mode="json") if lesson.proposal else None,
        "receipts": [r.model_dump(mode="json", exclude={"before"}) for r in lesson.receipts],
    }


def _evidence(lesson: Lesson) -> str:
    facts = (
        lesson.project,
        _REACH.get(lesson.form.stage),
        f"agents were told it {count(lesson.applied, 'time')}"
        if lesson.applied
        else "not used yet",
        lesson.held and f"{count(lesson.held, 'loop')} went well with it",
        lesson.contradictions and f"contradicted {count(lesson.contradictions, 'time')}",
        lesson.repeats and f"learned {count(lesson.repeats + 1, 'time')}",
        f"from loop {lesson.source_loop}" if lesson.source_loop else "stated by an operator",
    )
    return " · ".join(str(fact) for fact in facts if fact)


def _buttons(lesson: Lesson, now: datetime) -> tuple[Button, ...]:
    def button(label: str, action: str) -> Button:
        return Button(label, f"rules {action} {lesson.id}", seen=lesson.version)

    if lesson.proposal:
        return button("Use the new wording", "accept"), button("Keep the old", "dismiss")
    if offer := lesson.offer(now):
        return (button(f"Make it a {offer}", "promote"),)
    if lesson.form.stage == "lesson":
        return button("Make it a rule", "promote"), button("Forget it", "remove")
    label = "Stop enforcing it" if lesson.form.stage == "guard" else "Demote"
    return (button(label, "demote"),) if lesson.form.stage != "retired" else ()


@describe_job.register
def _(job: Reflect, loop: Loop) -> tuple[str, str]:
    return "Finishing", "noting what later loops can learn from it"


@describe_outcome.register
def _(outcome: Reflected, record: JobRecord, loop: Loop) -> str:
    return f"Reflection · {count(len(outcome.drafts), 'lesson')} · {cost_of(record)}"
