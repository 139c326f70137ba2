"""What the worker is told of its metric."""

from collections.abc import Collection

from treadle_core.jobs.markdown import report_of
from treadle_core.units import number
from .state import PLATEAU, Metric, MetricProgress, Trial

_TRIALS_SHOWN = 20


def how_ticks_are_kept(metric: Metric, check: str | None) -> str:
    passes = f"`{check}` passes and " if check else ""
    return (
        f"After each tick, Treadle runs `{metric.command}` on a fresh checkout.\n"
        f"  The tick is kept only if {passes}its last line is "
        f"{'lower' if metric.minimize else 'higher'} by more than the noise.\n"
        "  Otherwise, or if it changed the metric's scripts or protected paths, the code goes\n"
        "  back and your notes stay. So try one idea in each tick, and write down what it was.\n"
        f"  `status: done` ends nothing here: the target does, or {PLATEAU} dropped ticks in a row."
    )


def metric_so_far(progress: MetricProgress, lineage: Collection[int]) -> str:
    """A tick that was kept and then rewound is left out, since its code is gone."""
    trials = [trial for trial in progress.trials if trial.tick in lineage or not trial.is_kept]
    target = progress.metric.target
    lines = [
        f"It was {number(progress.start.value)} at the start. The best so far is "
        f"{number(progress.best)}, and the noise is {number(progress.noise)}."
        + ("" if target is None else f" The target is {number(target)}."),
        "",
        *map(_line, trials[-_TRIALS_SHOWN:]),
    ]
    if progress.failure:
        lines += ["", f"In the tick that was dropped last, {report_of(progress.failure)}"]
    return "\n".join(lines)


def _line(trial: Trial) -> str:
    how = f"kept, at {number(trial.best)}" if trial.is_kept else f"dropped: {trial.why_dropped}"
    return f"- Tick {trial.tick} ({', '.join(trial.paths) or 'no change'}) was {how}."
