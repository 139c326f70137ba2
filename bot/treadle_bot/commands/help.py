"""`help`: the verbs, or one verb's options."""

from treadle_bot.views.parts import Code, Line, Part, Strong, View
from treadle_core.text import named
from .options import JSON
from .verbs import CHAT_VERBS, VERBS, Verb

_MOST_USED = ("list", "status", "stop", "help")
_WISH = "let customers get a refund within 30 days"
_EXAMPLE = 'make the checkout tests pass --check "pytest -q" --max-cost 3'


def help_view(topic: str, *, in_terminal: bool) -> View:
    verbs = VERBS if in_terminal else CHAT_VERBS
    prefix = "treadle" if in_terminal else "/loop"
    if topic:
        return _one(verbs[named(topic, verbs, "verb")], prefix, in_terminal=in_terminal)
    # On a phone, a longer list would push the first lines out of sight.
    listed = [verb for verb in verbs.values() if in_terminal or verb.name in _MOST_USED]
    parts: list[Part] = [
        Line(Strong("Treadle"), " runs a coding agent until a check proves that the goal is met."),
        Line(
            f"{'Ask it' if in_terminal else 'Mention it'} in plain words, for an answer or a plan:"
        ),
        Line(Code(f"{prefix} ask {_WISH}" if in_terminal else f"@Treadle {_WISH}")),
        Line("Or start work at once, with a command that passes when it is done:"),
        Line(Code(f"{prefix} {'run' if in_terminal else 'start'} {_EXAMPLE}")),
        Line("That work is a loop, and each run of its agent is a tick.\n"),
        *_table({verb.usage: verb.summary for verb in listed}, aligned=in_terminal),
    ]
    if others := ", ".join(verb.name for verb in verbs.values() if verb not in listed):
        parts.append(Line(f"\nThere are also: {others}."))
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
