"""What a row reports, and how it is printed."""

import math
from typing import NamedTuple

_VERDICTS = {True: "yes", False: "**no**", None: ""}


class Figure(NamedTuple):
    measure: str
    figure: str
    # A figure that is there only for comparison has neither of these.
    target: str = ""
    met: bool | None = None


def table(figures):
    rows = [("Measure", "Figure", "Target", "Met"), ("---",) * 4]
    rows += [(*cells, _VERDICTS[met]) for *cells, met in figures]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def percentile(samples, percent):
    """By nearest rank, so always a value that was seen."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def took(seconds):
    if seconds >= 1:
        return f"{seconds:,.1f} s"
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 2}f} ms"


def ratio(seconds, baseline):
    return f"{seconds / baseline:.2f}× ({took(seconds)} against {took(baseline)})"
