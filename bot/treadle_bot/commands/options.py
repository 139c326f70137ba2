"""The options of a loop, and how typed options are recognised and read."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import get_args

from treadle_core.effort import Effort
from treadle_core.errors import Refused
from treadle_core.features import FEATURES
from treadle_core.options import Option, one_of
from treadle_core.units import parse_count, parse_duration, parse_usd

# Phones and Macs turn two hyphens into a dash.
DASHES = "--|[—–−]-?"
# What other loop runners call their limits.
_SYNONYMS = {
    **dict.fromkeys(["max-turns", "max-iterations", "max-rounds", "max-loops"], "max-ticks"),
    **dict.fromkeys(["budget", "max-budget", "max-budget-usd", "max-spend"], "max-cost"),
}


def exact(word: str, options: Iterable[Option]) -> Option | None:
    spelled = re.sub(f"^(?:{DASHES})", "--", word.lower())
    return next((option for option in options if option.flag == spelled), None)


def near(word: str, options: Iterable[Option]) -> Option | None:
    by_name = {option.name: option for option in options}
    name = word.lower().lstrip("-—–− ").replace("_", "-")
    name = _SYNONYMS.get(name, name)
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


def count_up_to(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if (number := parse_count(text)) > most:
            raise ValueError(f"needs a number up to {most}")
        return number

    return parse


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


_channel = _shaped(r"[CGD](?=.*\d)[A-Z0-9_]+", "needs a channel's id, such as C0456")
_thread = _shaped(r"\d+\.\d+", "needs a message's timestamp, such as 1767225600.000100")

MAX_TICKS = Option("max-ticks", "N", "How often the agent may run. Each run is a tick", parse_count)
MAX_COST = Option("max-cost", "USD", "How much the loop may spend in all", parse_usd)
SET = Option("set", "NAME=TEXT", "Fill a loop file's {{NAME}}. Give one for each", _pair)
CHANNEL = Option("channel", "ID", "The Slack channel to report to", _channel)
LOOP_OPTIONS = (
    Option("check", "CMD|none", "A command that exits with 0 when the goal is met"),
    Option("project", "NAME|none", "The repository to work on"),
    Option("setup", "CMD|none", "A command that readies a fresh checkout"),
    MAX_TICKS,
    MAX_COST,
    Option(
        "tick-timeout", "TIME", "How long one tick may take, such as 90s or 30m", parse_duration
    ),
    Option("agent", "NAME", "claude, codex, gemini, opencode, or one from config.toml"),
    Option("model", "NAME", "The model that the agent uses"),
    Option("effort", "LEVEL", "How hard it thinks: low to max", one_of(*get_args(Effort))),
    Option("base", "REF", "The branch, tag or commit to start from"),
    *(option for feature in FEATURES for option in feature.options),
    Option("file", "NAME", "A loop file that holds the goal and options"),
    SET,
    CHANNEL,
    Option("thread", "TS", "The thread in that channel", _thread),
)
JSON = Option("json", "", "Print one JSON value and nothing else")
