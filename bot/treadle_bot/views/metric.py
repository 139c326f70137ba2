"""A metric loop's progress: its line on the card, its result and its chart."""

from collections.abc import Iterator

from treadle_core.features.metric.state import (
    Measure,
    Measured,
    Metric,
    MetricProgress,
    Trial,
    progress_of,
)
from treadle_core.loop.model import Loop
from treadle_core.store.reader import JobRecord
from treadle_core.text import one_line
from treadle_core.units import count, number
from .hooks import describe_job, describe_outcome
from .parts import Aside, Chart, Line, Listing, Part, Series, Strong


def metric_setting(metric: Metric) -> str:
    return f"{'minimize' if metric.minimize else 'maximize'}: {one_line(metric.command, 300)}"


def metric_line(progress: MetricProgress) -> Line:
    kept, target = sum(trial.is_kept for trial in progress.trials), progress.metric.target
    facts = (
        _start_to_best(progress),
        target is not None and f"target {number(target)}",
        progress.noise > 0 and f"measurements vary by {number(progress.noise)}",
        f"{count(kept, 'change')} kept, {len(progress.trials) - kept} dropped",
    )
    return Line(Strong("Metric"), "  ", " · ".join(fact for fact in facts if fact))


def outcome(loop: Loop) -> Iterator[Part]:
    if (progress := progress_of(loop)) is None:
        return
    if loop.proof and (values := loop.proof.values):
        runs = ", ".join(map(number, values))
        if on_base := ", ".join(map(number, loop.proof.base_values)):
            runs += f"; without the change: {on_base}"
        yield Line(
            Strong("Measured again"), f"  {_start_to_best(progress)}, on a fresh checkout ({runs})"
        )
    if progress.metric.target is not None and not progress.has_succeeded:
        yield Line(f"It did not reach its target of {number(progress.metric.target)}.")
    if progress.trials:
        results = (f"Tick {trial.tick} {_result_of(trial)}" for trial in progress.trials)
        yield Listing("\n".join(results), f"{loop.id}-ticks.txt", keep="end")
    if progress.candidate and progress.candidate.paths:
        yield Aside(("Its last work was not measured, so is not on the branch. Resume has it.",))


def chart(loop: Loop) -> Chart | None:
    if (progress := progress_of(loop)) is None or not progress.trials:
        return None
    trials, target = progress.trials, progress.metric.target
    start = float(
        progress.start.value if loop.fork_point is None else loop.fork_point.at.value or 0
    )
    measured = [(trial, float(trial.value)) for trial in trials if trial.value is not None]
    series = (
        Series("Best so far", "steps", ((0, start), *((t.tick, float(t.best)) for t in trials))),
        Series("Kept", "dots", tuple((t.tick, value) for t, value in measured if t.is_kept)),
        Series("Dropped", "crosses", tuple((t.tick, v) for t, v in measured if not t.is_kept)),
        Series(
            "Dropped unmeasured", "bands", tuple((t.tick, 0) for t in trials if t.value is None)
        ),
        Series("Target", "level", () if target is None else ((0, float(target)),)),
    )
    better = "lower" if progress.metric.minimize else "higher"
    title = f"Loop {loop.id}: {_start_to_best(progress)}"
    return Chart(title, "Tick", f"Metric ({better} is better)", series, f"{loop.id}-metric.png")


def _start_to_best(progress: MetricProgress) -> str:
    start, best = progress.start.value, progress.best
    if best == start:
        return number(start)
    if abs(best - start) <= progress.noise:
        return f"{number(start)} → {number(best)} (runs of the same code differ as much)"
    change = f" ({(best - start) / abs(start):+.1%})".replace("-", "−") if start else ""
    return f"{number(start)} → {number(best)}{change}"


def _result_of(trial: Trial) -> str:
    return f"kept: {number(trial.best)}" if trial.is_kept else f"dropped: {trial.why_dropped}"


def result_of_tick(loop: Loop, tick: int) -> str | None:
    trials = progress.trials if (progress := progress_of(loop)) else ()
    return next((_result_of(trial) for trial in trials if trial.tick == tick), None)


@describe_job.register
def _(job: Measure, loop: Loop) -> tuple[str, str]:
    return "Running", f"measuring tick {loop.budget.ticks}"


@describe_outcome.register
def _(outcome: Measured, record: JobRecord, loop: Loop) -> str:
    tick = record.ticks_before
    return f"Tick {tick} on a fresh checkout · {result_of_tick(loop, tick) or 'not judged'}"
