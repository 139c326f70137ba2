"""The options that commands take."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from treadle_core.refusal import Refused
from treadle_core.units import parse_count, parse_duration, parse_number, parse_usd

# Phones and Macs turn two hyphens into a dash.
DASHES = "--|[—–−]-?"
# What other loop runners call their limits.
_ELSEWHERE = {
    **dict.fromkeys(["max-turns", "max-iterations", "max-rounds", "max-loops"], "max-ticks"),
    **dict.fromkeys(["budget", "max-budget", "max-budget-usd", "max-spend"], "max-cost"),
}
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Option:
    name: str
    # What stands for its value in help. Empty for a switch.
    value: str
    summary: str
    parse: Callable[[str], object] = str

    @property
    def flag(self) -> str:
        return f"--{self.name}"

    @property
    def key(self) -> str:
        return self.name.replace("-", "_")

    @property
    def takes_a_command(self) -> bool:
        return self.value.startswith("CMD")

    @property
    def takes_many_words(self) -> bool:
        return self.takes_a_command or self.value.endswith(("TEXT", "REGEX"))

    def read(self, typed: str | None) -> object:
        if not self.value:
            if (answer := _SWITCH.get((typed or "true").strip().lower())) is None:
                raise Refused(f"{self.flag} takes true or false, or no value.", about=self.key)
            return answer
        if not typed or typed.isspace():
            raise Refused(f"{self.flag} needs a value: `{self.flag} {self.value}`.")
        try:
            return self.parse(typed.strip())
        except ValueError as complaint:
            raise Refused(f"{self.flag} {complaint}, not “{typed[:80]}”.", about=self.key) from None


def exact(word: str, options: Iterable[Option]) -> Option | None:
    spelled = re.sub(f"^(?:{DASHES})", "--", word.lower())
    return next((option for option in options if option.flag == spelled), None)


def near(word: str, options: Iterable[Option]) -> Option | None:
    by_name = {option.name: option for option in options}
    name = word.lower().lstrip("-—–− ").replace("_", "-")
    name = _ELSEWHERE.get(name, name)
    close = get_close_matches(name, by_name, n=1, cutoff=0.8)
    return by_name[close[0]] if close else None


def read_options(given: Iterable[tuple[Option, str | None]]) -> dict[str, object]:
    values: dict[str, object] = {}
    for option, typed in given:
        earlier, value = values.get(option.key), option.read(typed)
        if isinstance(earlier, dict) and isinstance(value, dict):
            value = earlier | value
        elif earlier is not None:
            raise Refused(
                f"{option.flag} is given twice. If one belongs to the goal or to a command, "
                "put that in quotes."
            )
        values[option.key] = value
    # A switch that is off is as if not given, unless a loop file could have turned it on.
    overriding = {option.key for option in LOOP_OPTIONS}
    return {key: one for key, one in values.items() if one is not False or key in overriding}


def _shaped(pattern: str, complaint: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text.upper()):
            raise ValueError(complaint)
        return text.upper()

    return parse


def _pair(text: str) -> dict[str, str]:
    name, _, value = text.partition("=")
    if not re.fullmatch(r"[\w-]+", name.strip()) or not value.strip():
        raise ValueError("needs a name and a value, such as package=requests")
    unquoted = re.sub(r"""(?s)\A(["'`])(.*)\1\Z""", r"\2", value.strip())
    return {name.strip().lower().replace("-", "_"): unquoted}


def one_of(*words: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"needs {', '.join(words[:-1])} or {words[-1]}")
        return text.lower()

    return parse


_channel = _shaped(r"[CGD](?=.*\d)[A-Z0-9_]+", "needs a channel's id, such as C0456")
_thread = _shaped(r"\d+\.\d+", "needs a message's timestamp, such as 1767225600.000100")

MAX_TICKS = Option("max-ticks", "N", "How many ticks the loop may use in all", parse_count)
MAX_COST = Option("max-cost", "USD", "How much the loop may spend in all", parse_usd)
SET = Option("set", "NAME=TEXT", "Fill a loop file's {{NAME}}. Give one for each", _pair)
LOOP_OPTIONS = (
    Option("check", "CMD|none", "A command that exits with 0 when the goal is met"),
    Option("project", "NAME|none", "The repository to work on"),
    Option("setup", "CMD|none", "A command that readies a fresh checkout"),
    MAX_TICKS,
    MAX_COST,
    Option(
        "tick-timeout", "TIME", "How long one tick may take, such as 90s or 30m", parse_duration
    ),
    Option("agent", "NAME", "claude, or an agent from config.toml"),
    Option("model", "NAME", "The model that the agent uses"),
    Option("base", "REF", "The branch, tag or commit to start from"),
    Option("critique-every", "N", "Have a critic read the work every N ticks", parse_count),
    Option("review", "light|full", "At least one reviewer, or three", one_of("light", "full")),
    Option("ship", "", "Push the branch, and open and follow a pull request"),
    Option("metric", "CMD", "A command whose last line is a number. Only gains are kept"),
    Option("minimize", "", "A lower metric is better"),
    Option("maximize", "", "A higher metric is better"),
    Option("target", "X", "End when the metric reaches this", parse_number),
    Option("race", "N", "Run N attempts on one budget. --agent and --model take a,b", parse_count),
    Option("rounds", "N", "Race this many times, each from the best so far", parse_count),
    Option("file", "NAME", "A loop file that holds the goal and options"),
    SET,
    Option("channel", "ID", "The Slack channel to report to", _channel),
    Option("thread", "TS", "The thread in that channel", _thread),
)
JSON = Option("json", "", "Print one JSON value and nothing else")
