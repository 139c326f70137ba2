"""The tools on offer, and the command that each call stands for."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from mcp import types
from pydantic import JsonValue

from treadle_bot.commands.grammar import Command, parse_argv
from treadle_bot.commands.options import SET
from treadle_bot.commands.verbs import VERBS
from treadle_core.errors import Refused
from treadle_core.options import Option

ToolArguments = Mapping[str, JsonValue]

# Clients commonly give a call up after a minute.
MAX_WAIT_S = 50
WAIT = "wait_seconds"
_JSON_TYPES = {"": "boolean", "N": "integer", "USD": "number", SET.value: "object"}
_ID = {"id": "The loop's id, or a unique start of it"}


@dataclass(frozen=True)
class Tool:
    verb: str
    description: str
    # What follows the verb in a typed command, in order.
    words: Mapping[str, str] = field(default_factory=dict)
    needs_its_words: bool = True
    options: tuple[Option, ...] = ()
    is_read_only: bool = False
    can_wait: bool = False

    def listing(self) -> types.Tool:
        return types.Tool(
            name=self.verb,
            description=self.description,
            input_schema={
                "type": "object",
                "properties": self._parameters(),
                "required": [*self.words] if self.needs_its_words else [],
                "additionalProperties": False,
            },
            annotations=types.ToolAnnotations(read_only_hint=self.is_read_only),
        )

    def command(self, arguments: ToolArguments) -> Command:
        known = self._parameters()
        if unknown := sorted(arguments.keys() - known.keys()):
            listed = ", ".join(known)
            raise Refused(f"`{self.verb}` has no “{unknown[0][:40]}”. It takes: {listed}.")
        flags = [flag for o in self.options for flag in _flags(o, arguments.get(o.key))]
        words = [self._word(name, arguments.get(name)) for name in self.words]
        return parse_argv([self.verb, *flags, "--", *words])

    def _parameters(self) -> dict[str, object]:
        words = {name: {"type": "string", "description": text} for name, text in self.words.items()}
        options = {option.key: _schema(option) for option in self.options}
        wait = {
            "type": "number",
            "minimum": 0,
            "maximum": MAX_WAIT_S,
            "description": "How long to wait for a change before answering",
        }
        return {**words, **options, **({WAIT: wait} if self.can_wait else {})}

    def _word(self, name: str, value: JsonValue) -> str:
        if value in (None, "") and not self.needs_its_words:
            return ""
        if not isinstance(value, str) or not value.strip():
            raise Refused(f"`{self.verb}` needs “{name}”, as text.")
        if name == "id" and len(value.split()) > 1:
            raise Refused(f"“{value[:40]}” is not a loop's id. `list` shows them.")
        return value


TOOLS = {
    tool.verb: tool
    for tool in (
        Tool(
            "start",
            "Start a loop: a coding agent works on the goal in ticks, on a branch of its own, "
            "until the check proves it done or the budget is gone. It starts from the last commit "
            "of the repository in this server's folder, unless `project` names another. Returns "
            "at once; follow it with `status`.",
            {"goal": "What to achieve, unless `file` says. The agent sees no conversation"},
            needs_its_words=False,
            options=VERBS["start"].options,
        ),
        Tool(
            "status",
            f"Show one loop. With `{WAIT}`, answer when its state or its count of ticks changes, "
            "and at once if it has ended (done, stopped, exhausted, failed) or needs a person. "
            "`verified` means that the check failed before and passes now.",
            _ID,
            is_read_only=True,
            can_wait=True,
        ),
        Tool("list", "Show the live loops.", options=VERBS["list"].options, is_read_only=True),
        Tool("stop", "End a loop now. Its work is kept on its branch.", _ID),
        Tool(
            "say",
            "Steer a loop, or answer its question. This approves nothing and raises no limit: "
            "only a person can, in Slack or a terminal.",
            {**_ID, "text": "The message for the loop's agent"},
        ),
    )
}


def wait_of(arguments: ToolArguments) -> float:
    seconds = arguments.get(WAIT) or 0
    if not isinstance(seconds, int | float) or not 0 <= seconds <= MAX_WAIT_S:
        raise Refused(f"“{WAIT}” needs a number from 0 to {MAX_WAIT_S}.")
    return seconds


def _schema(option: Option) -> JsonValue:
    description = f"{option.summary} ({option.value})" if option.value else option.summary
    return {"type": _JSON_TYPES.get(option.value, "string"), "description": description}


def _flags(option: Option, value: JsonValue) -> Iterator[str]:
    """The option as it would be typed, so that one grammar judges every front end's values."""
    match value:
        case None:
            return
        case bool() if not option.value:
            yield from [option.flag] * value
        case str() | int() | float() if option.value and not isinstance(value, bool):
            yield f"{option.flag}={value}"
        case dict() if option is SET and all(isinstance(v, str | int) for v in value.values()):
            yield from (f"{option.flag}={name}={text}" for name, text in value.items())
        case _:
            kind = _JSON_TYPES.get(option.value, "string")
            raise Refused(
                f"“{option.key}” needs a JSON {kind}{' of texts' if option is SET else ''}."
            )
