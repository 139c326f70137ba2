"""The keys that make a loop file a routine."""

from typing import get_args

from treadle_core.features.routines.routine import Task, parse_cron, parse_timezone
from treadle_core.options import Option, one_of
from treadle_core.units import parse_count, parse_usd

MAX_SAMPLE = 10


def _sample(text: str) -> int:
    if (size := parse_count(text)) > MAX_SAMPLE:
        raise ValueError(f"needs a number up to {MAX_SAMPLE}")
    return size


ROUTINE_KEYS = (
    Option("schedule", "CRON", "When it runs", parse_cron),
    Option("timezone", "ZONE", "Whose clock that is", parse_timezone),
    Option("task", "NAME", "What it does", one_of(*get_args(Task))),
    Option("daily-cost", "USD", "How much its loops may spend in a day", parse_usd),
    Option("when", "red|always", "Whether a passing check means no work", one_of("red", "always")),
    Option("sample", "N", "How much one run takes on", _sample),
)
