"""Runs a metric's command, and reads its number."""

import statistics
from collections.abc import Callable
from decimal import Decimal

from treadle_core.loop.evidence import CheckRun, Reading
from treadle_core.loop.metrics import RUNS_AT_THE_START
from treadle_core.units import parse_number
from treadle_core.workspace.bench import Bench


class Unmeasurable(Exception):
    def __init__(self, run: CheckRun) -> None:
        self.run = run


def measure(
    bench: Bench, command: str, most: int, again_after: Callable[[Decimal], bool]
) -> tuple[Decimal, ...]:
    values = [_once(bench, command)]
    while len(values) < most and again_after(values[-1]):
        values.append(_once(bench, command))
    return tuple(values)


def first_reading(bench: Bench, command: str) -> Reading:
    values = measure(bench, command, RUNS_AT_THE_START, lambda _: True)
    return Reading(value=statistics.median_low(values), noise=max(values) - min(values))


def _once(bench: Bench, command: str) -> Decimal:
    run = bench.run_metric(command)
    if not run.passed:
        raise Unmeasurable(run)
    try:
        return parse_number(run.output.strip().rpartition("\n")[2])
    except ValueError:
        raise Unmeasurable(run.but(lacks_a_number=True)) from None
