"""What operators can do with a project's lessons: state, change, export and import them."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from treadle_core.engine.engine import Engine
from treadle_core.engine.projects import choose_project, scope_of
from treadle_core.engine.request import Request
from treadle_core.errors import Refused
from treadle_core.origin import current_origin
from treadle_core.store.reader import LIVE, newest_loops
from treadle_core.store.tables import loops
from treadle_core.store.writer import Writer
from .guards import Guard
from .lessons import MAX_CHARACTERS, Decided, Lesson, LessonVersion
from .state import GuardAdded
from .store import Lessons
from .text_heuristics import is_word_for_word

MAX_AT_ONCE = 200
_ITEM = re.compile(r"(?m)^ {0,3}(?:[-*+]|\d+[.)])[ \t]+(\S.*(?:\n[ \t]+(?![-*+] )\S.*)*)")
_FENCED = re.compile(r"(?ms)^ *```.*?^ *```")
_GUARD = re.compile(r"<!-- guard (\{.*\}) -->")


def project_scope(engine: Engine, name: str | None, folder: Path | None) -> str:
    """The project that a loop asked for in the same way would work on."""
    settings = engine.settings.strict()
    request = Request(goal="", project=name, folder=folder, base="HEAD")
    chosen = choose_project(request, settings.config, current_origin().channel, engine.git)
    if chosen is None:
        raise Refused("Rules and hosts belong to a project. Name one with --project.")
    return scope_of(*chosen, settings.config)


def state_rules(
    engine: Engine, project: str, rules: Iterable[tuple[str, Guard | None]], loop: str | None = None
) -> list[Lesson]:
    """All of them or none. An operator's own words are a rule, or a guard, at once."""
    forms = [_form(engine, text, guard) for text, guard in rules]
    if len(forms) > MAX_AT_ONCE:
        raise Refused(f"That is {len(forms):,} rules, and {MAX_AT_ONCE} is the most at once.")
    with engine.store.write() as store:
        stated = [_state(store, project, form, loop) for form in forms]
        if any(form.guard for form in forms):
            _tell_of_a_guard(store, project)
        return stated


def decide(engine: Engine, lesson_id: str, decided: Decided) -> Lesson:
    if decided.guard:
        _refuse_secrets(engine, decided.guard)
    with engine.store.write() as store:
        lessons = Lessons(store)
        after = lessons.record(before := lessons.get(lesson_id), decided, store.now)
        if after.form.stage == "guard" and after.form != before.form:
            _tell_of_a_guard(store, after.project)
        return after


def _tell_of_a_guard(store: Writer, project: str) -> None:
    for loop in newest_loops(store.connection, loops.c.state.in_(LIVE)):
        if loop.scope == project and not loop.traits.only_inspects:
            store.apply(loop.id, GuardAdded())


def _form(engine: Engine, text: str, guard: Guard | None) -> LessonVersion:
    text = " ".join(text.split())
    if not 0 < len(text) <= MAX_CHARACTERS:
        raise Refused(
            f"A rule has 1 to {MAX_CHARACTERS} characters, and “{text[:40]}” has {len(text):,}."
        )
    form = LessonVersion(text=text, stage="guard" if guard else "rule", vouched=True, guard=guard)
    _refuse_secrets(engine, form)
    return form


def _refuse_secrets(engine: Engine, value: LessonVersion | Guard) -> None:
    if engine.settings.last_good().mask.model(value) != value:
        raise Refused("That holds what looks like a secret, and secrets are never stored.")


def _state(store: Writer, project: str, form: LessonVersion, loop: str | None) -> Lesson:
    by, lessons = current_origin().user, Lessons(store)
    for known in lessons.like(project, form.text, 10):
        guard_differs = form.guard not in (None, known.form.guard)
        has_another_guard = known.form.stage == "guard" and guard_differs
        if is_word_for_word(form.text, known.form.text) and not has_another_guard:
            restated = Decided(kind="restate", by=by, guard=form.guard)
            return lessons.record(known, restated, store.now)
    return lessons.add(project, form, by, loop, store.now)


def export_rules(forms: Iterable[LessonVersion]) -> str:
    """A Markdown list for an AGENTS.md. A guard goes in a comment, which readers can ignore."""
    lines = ["## Rules", ""]
    for form in forms:
        lines.append(f"- {form.text}")
        if form.stage == "guard" and form.guard:
            written = form.guard.model_dump_json().replace(">", r"\u003e")
            lines.append(f"  <!-- guard {written} -->")
    return "\n".join(lines) + "\n"


def import_rules(markdown: str) -> Iterator[tuple[str, Guard | None]]:
    """Each list item outside code blocks."""
    for item in _ITEM.findall(_FENCED.sub("", markdown.replace("\r\n", "\n"))):
        written, text = _GUARD.search(item), " ".join(_GUARD.sub("", item).split())
        try:
            yield text, TypeAdapter(Guard).validate_json(written[1]) if written else None
        except ValidationError:
            raise Refused(f"The guard under “{text[:60]}” is not one that Treadle knows.") from None
