"""The options of `rules`, and the guard that they describe."""

from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from treadle_core.errors import Refused
from treadle_core.features.learning.guards import Guard, try_out
from treadle_core.options import Option
from treadle_core.units import parse_count

RULE_ACTIONS = {
    "list": "Show a project's lessons, rules and guards",
    "show ID": "Show one, with its receipts",
    "add TEXT": "Make a rule at once, or with one of the options below a guard",
    "promote ID": "Make a lesson a rule, or a rule that has earned it a guard",
    "demote ID": "Take it down one stage",
    "accept ID": "Take the wording that is proposed for it",
    "dismiss ID": "Keep its wording",
    "revert ID": "Undo its last change",
    "remove ID": "Retire it",
    "export": "Give the rules as Markdown",
    "import FILE": "Make a rule of each list item. In Slack, paste the Markdown",
}
PROJECT = Option("project", "NAME", "The project. By default, the one that a loop would get")
RULE_OPTIONS = (
    PROJECT,
    Option("all", "", "List the retired ones too"),
    Option("page", "N", "Which ten to list", parse_count),
    Option("deny-path", "GLOB", "These paths may not change"),
    Option("deny-command", "CMD", "These words may not be run. Best effort, and Claude Code only"),
    Option("deny-pattern", "REGEX", "No added line may match this"),
    Option("deny-secrets", "", "No added line may hold a token or a key"),
    Option("max-lines", "N", "No file may grow past this length", parse_count),
    Option("no-root-files", "", "No new file may lie in the root"),
    Option("after", "GLOB", "When these paths have changed…"),
    Option("run", "CMD", "…this must pass"),
    Option("bad", "TEXT", "A sample that the guard must catch"),
    Option("good", "TEXT", "A sample that it must let through"),
)
# Each option's kind of guard, and the field of that guard which it fills.
_FILLS = {
    "deny_path": ("path", "glob"),
    "deny_command": ("command", "command"),
    "deny_pattern": ("pattern", "pattern"),
    "deny_secrets": ("secrets", None),
    "max_lines": ("max_lines", "lines"),
    "no_root_files": ("no_root_files", None),
    "after": ("run_after", "glob"),
    "run": ("run_after", "command"),
}


def guard_from(options: Mapping[str, object]) -> Guard | None:
    """The guard that the options describe, if any, once it has been tried on its samples."""
    given = {key: fills for key, fills in _FILLS.items() if options.get(key)}
    kinds = {kind for kind, _ in given.values()}
    if not kinds:
        return None
    if len(kinds) > 1:
        raise Refused("A rule has one guard. Add the rule once for each.")
    fields = {field: options[key] for key, (_, field) in given.items() if field}
    try:
        guard: Guard = TypeAdapter(Guard).validate_python({"kind": kinds.pop(), **fields})
    except ValidationError:
        raise Refused(
            "--after and --run go together, and a value has 500 characters at most."
        ) from None
    bad, good = (str(options.get(key, "")) for key in ("bad", "good"))
    try_out(guard, bad, good)
    return guard
