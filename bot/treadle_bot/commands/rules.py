"""`rules ACTION`: seeing and changing what a project has learned."""

from datetime import UTC, datetime
from pathlib import Path

from treadle_bot.commands.call import Answer, Call
from treadle_bot.commands.grammar import split_verb
from treadle_bot.commands.rule_options import ACTIONS, guard_from
from treadle_bot.views import lessons as views
from treadle_bot.views.parts import Listing, View, sentence
from treadle_core.engine import rulebook
from treadle_core.learning.evolution import Decided
from treadle_core.learning.guards import try_out
from treadle_core.learning.lessons import Lesson, Stage
from treadle_core.learning.markdown import export_rules, import_rules
from treadle_core.refusal import Refused
from treadle_core.spelling import named

ROWS_IN_CHAT = 10
MAX_IMPORT_BYTES = 200_000
_IN_USE: tuple[Stage, ...] = ("guard", "rule", "lesson")


def rules(call: Call) -> Answer:
    word, rest = split_verb(call.command.text)
    action = named(word or "list", [usage.split()[0] for usage in ACTIONS], "action")
    if action in ("list", "export"):
        if rest:
            raise Refused(f"`rules {action}` takes no text. Did you mean --project {rest[:40]}?")
        return _list(call) if action == "list" else _export(call)
    if not rest:
        usage = next(usage for usage in ACTIONS if usage.startswith(action))
        raise Refused(f"Use `rules {usage}`.")
    if action == "add":
        guard = guard_from(call.command.options)
        return _one(rulebook.state_rules(call.engine, call.project(), [(rest, guard)])[0])
    if action == "import":
        return _import(call, rest)
    if action == "show":
        with call.engine.store.read() as store:
            return _one(store.lessons.get(rest))
    decided = {
        "kind": action,
        "by": call.by,
        "seen": call.seen,
        "guard": guard_from(call.command.options),
    }
    return _one(rulebook.decide(call.engine, rest, Decided.model_validate(decided)))


def _stored(call: Call, *stages: Stage) -> list[Lesson]:
    project = call.project()
    with call.engine.store.read() as store:
        return store.lessons.at(project, *stages)


def _list(call: Call) -> Answer:
    stages: tuple[Stage, ...] = (
        (*_IN_USE, "retired") if call.command.options.get("all") else _IN_USE
    )
    found = sorted(
        _stored(call, *stages), key=lambda one: (not one.proposal, stages.index(one.form.stage))
    )
    return _many(call, found)


def _export(call: Call) -> Answer:
    markdown = export_rules(lesson.form for lesson in reversed(_stored(call, "rule", "guard")))
    return Answer(View("The project's rules", (Listing(markdown, "rules.md"),)), markdown)


def _import(call: Call, given: str) -> Answer:
    found = list(
        import_rules(_read(call.folder / Path(given).expanduser()) if call.folder else given)
    )
    if not found:
        raise Refused("There is no list item in that. Each rule is a line that starts with `- `.")
    for guard in filter(None, (guard for _, guard in found)):
        try_out(guard, None, None)
    return _many(call, rulebook.state_rules(call.engine, call.project(), found))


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
    return Answer(views.receipts(lesson, now), views.lesson_data(lesson, now))


def _many(call: Call, lessons: list[Lesson]) -> Answer:
    now = datetime.now(UTC)
    if not lessons:
        return Answer(sentence("Nothing has been learned yet. `rules add TEXT` makes a rule."), [])
    view = views.listing(lessons, now, None if call.in_terminal else ROWS_IN_CHAT)
    return Answer(view, [views.lesson_data(lesson, now) for lesson in lessons])
