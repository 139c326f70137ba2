"""`help`: the verbs, or one verb's options."""

from treadle_bot.views.parts import Code, Line, Part, Strong, View
from treadle_core.text import named
from .options import JSON
from .verbs import CHAT_VERBS, VERBS, Verb

_EXAMPLE = 'make the checkout tests pass --check "pytest -q" --max-cost 3'


def help_view(topic: str, *, in_terminal: bool) -> View:
    verbs = VERBS if in_terminal else CHAT_VERBS
    prefix = "treadle" if in_terminal else "/loop"
    if topic:
        return _one(verbs[named(topic, verbs, "verb")], prefix, in_terminal=in_terminal)
    parts: list[Part] = [
        Line(Strong("Treadle"), " runs a coding agent until a check proves that the goal is met."),
        Line(Code(f"{prefix} {'run' if in_terminal else 'start'} {_EXAMPLE}")),
        *_table({verb.usage: verb.summary for verb in verbs.values()}, aligned=in_terminal),
    ]
    return View("How to use Treadle", tuple(parts))


def _one(verb: Verb, prefix: str, *, in_terminal: bool) -> View:
    options = (*verb.options, JSON) if in_terminal and verb.prints_json else verb.options
    rows = {f"{option.flag} {option.value}".strip(): option.summary for option in options}
    title = Line(Code(f"{prefix} {verb.usage}"), f"  {verb.summary}.")
    return View(
        f"How to use {verb.name}", (title, *_table({**verb.actions, **rows}, aligned=in_terminal))
    )


def _table(rows: dict[str, str], *, aligned: bool) -> list[Part]:
    width = max(map(len, rows), default=0) if aligned else 0
    return [
        Line("  " * aligned, Code(name), " " * max(0, width - len(name)), f"  {summary}")
        for name, summary in rows.items()
    ]
