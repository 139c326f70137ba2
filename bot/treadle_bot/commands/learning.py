"""`rules ACTION`: seeing and changing what a project has learned."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from treadle_bot.views import learning
from treadle_bot.views.parts import Listing, View, sentence
from treadle_core.errors import Refused
from treadle_core.features.learning.guards import try_out
from treadle_core.features.learning.lessons import Decided, Lesson, LessonStage
from treadle_core.features.learning.operator_actions import (
    decide,
    export_rules,
    import_rules,
    state_rules,
)
from treadle_core.features.learning.service import crowded_out
from treadle_core.features.learning.store import Lessons
from .call import Answer, CommandCall
from .learning_options import RULE_ACTIONS, guard_from

ROWS_IN_CHAT = 10
MAX_IMPORT_BYTES = 200_000
_IN_USE: tuple[LessonStage, ...] = ("guard", "rule", "lesson")
_ALL: tuple[LessonStage, ...] = (*_IN_USE, "retired")


def rules(call: CommandCall) -> Answer:
    answer = _carry_out(call)
    first = answer.data[0] if isinstance(answer.data, list) and answer.data else answer.data
    if not isinstance(first, dict):
        return answer
    with call.engine.store.read() as store:
        warning = learning.without_room(crowded_out(Lessons(store), str(first["project"])))
    return replace(answer, view=replace(answer.view, parts=(*warning, *answer.view.parts)))


def _carry_out(call: CommandCall) -> Answer:
    action, rest = call.action()
    if action in ("list", "export"):
        if rest:
            raise Refused(f"`rules {action}` takes no text. Did you mean --project {rest[:40]}?")
        return _list(call) if action == "list" else _export(call)
    if not rest:
        usage = next(usage for usage in RULE_ACTIONS if usage.startswith(action))
        raise Refused(f"Use `rules {usage}`.")
    if action == "add":
        guard = guard_from(call.command.options)
        return _one(state_rules(call.engine, call.project(), [(rest, guard)])[0])
    if action == "import":
        return _import(call, rest)
    if action == "show":
        with call.engine.store.read() as store:
            return _one(Lessons(store).get(rest))
    guard = guard_from(call.command.options)
    decided = {"kind": action, "by": call.by, "seen": call.seen, "guard": guard}
    return _one(decide(call.engine, rest, Decided.model_validate(decided)))


def _stored(call: CommandCall, *stages: LessonStage) -> list[Lesson]:
    project = call.project()
    with call.engine.store.read() as store:
        return Lessons(store).at(project, *stages)


def _list(call: CommandCall) -> Answer:
    stages = _ALL if call.command.options.get("all") else _IN_USE
    found = _stored(call, *stages)
    found.sort(key=lambda one: (not one.proposal, stages.index(one.form.stage)))
    return _many(call, found)


def _export(call: CommandCall) -> Answer:
    markdown = export_rules(lesson.form for lesson in reversed(_stored(call, "rule", "guard")))
    return Answer(View("The project's rules", (Listing(markdown, "rules.md"),)), markdown)


def _import(call: CommandCall, given: str) -> Answer:
    markdown = _read(call.folder / Path(given).expanduser()) if call.folder else given
    found = list(import_rules(markdown))
    if not found:
        raise Refused("There is no list item in that. Each rule is a line that starts with `- `.")
    for guard in filter(None, (guard for _, guard in found)):
        try_out(guard, None, None)
    return _many(call, state_rules(call.engine, call.project(), found))


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_IMPORT_BYTES:
            raise Refused(f"{path} is larger than {MAX_IMPORT_BYTES:,} bytes.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Refused(f"{path}: save it as UTF-8.") from None


def _one(lesson: Lesson) -> Answer:
    now = datetime.now(UTC)
    return Answer(learning.receipts(lesson, now), learning.lesson_data(lesson, now))


def _many(call: CommandCall, lessons: list[Lesson]) -> Answer:
    now = datetime.now(UTC)
    if not lessons:
        return Answer(sentence("Nothing has been learned yet. `rules add TEXT` makes a rule."), [])
    page, retired = call.command.number("page"), " --all" * ("all" in call.command.options)
    most = None if call.in_terminal and not page else ROWS_IN_CHAT
    if len(lessons) <= ((page or 1) - 1) * ROWS_IN_CHAT:
        raise Refused(f"There are only {len(lessons)}, and a page has {ROWS_IN_CHAT}.")
    view = learning.listing(lessons, now, most, page or 1, retired)
    return Answer(view, [learning.lesson_data(lesson, now) for lesson in lessons])
