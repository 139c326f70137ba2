"""How a metric loop has fared."""

from collections.abc import Iterator

from treadle_bot.views.parts import Aside, Chart, Line, Listing, Part, Series, Strong
from treadle_core.excerpts import one_line
from treadle_core.loop.metrics import Climb, Metric, Trial
from treadle_core.loop.model import Loop
from treadle_core.units import number


def aim_of(metric: Metric) -> str:
    return f"{'minimize' if metric.minimize else 'maximize'}: {one_line(metric.command, 300)}"


def metric_line(climb: Climb) -> Line:
    kept, target = sum(trial.is_kept for trial in climb.trials), climb.metric.target
    facts = (
        _journey(climb),
        target is not None and f"target {number(target)}",
        f"noise {number(climb.noise)}",
        f"{kept} kept, {len(climb.trials) - kept} dropped",
    )
    return Line(Strong("Metric"), "  ", " · ".join(fact for fact in facts if fact))


def outcome(loop: Loop) -> Iterator[Part]:
    if (climb := loop.climb) is None:
        return
    if loop.proof and (values := loop.proof.values):
        runs = ", ".join(map(number, values))
        yield Line(Strong("Measured again"), f"  {_journey(climb)}, on a fresh checkout ({runs})")
    if climb.metric.target is not None and not climb.has_succeeded:
        yield Line(f"It did not reach its target of {number(climb.metric.target)}.")
    if climb.trials:
        fates = (f"Tick {trial.tick} {fate_of(trial)}" for trial in climb.trials)
        yield Listing("\n".join(fates), f"{loop.id}-ticks.txt", keep="end")
    if climb.candidate and climb.candidate.paths:
        yield Aside(("Its last work was not measured, so is not on the branch. Resume has it.",))


def chart(loop: Loop) -> Chart | None:
    if (climb := loop.climb) is None or not climb.trials:
        return None
    trials, target = climb.trials, climb.metric.target
    start = (0, float(climb.start.value if loop.seed is None else loop.seed.at.value or 0))
    measured = [(trial, float(trial.value)) for trial in trials if trial.value is not None]
    series = (
        Series("Best so far", "steps", (start, *((t.tick, float(t.best)) for t in trials))),
        Series("Kept", "dots", tuple((t.tick, value) for t, value in measured if t.is_kept)),
        Series("Dropped", "crosses", tuple((t.tick, v) for t, v in measured if not t.is_kept)),
        Series(
            "Dropped unmeasured", "bands", tuple((t.tick, 0) for t in trials if t.value is None)
        ),
        Series("Target", "level", () if target is None else ((0, float(target)),)),
    )
    better = "lower" if climb.metric.minimize else "higher"
    title = f"Loop {loop.id}: {_journey(climb)}"
    return Chart(title, "Tick", f"Metric ({better} is better)", series, f"{loop.id}-metric.png")


def _journey(climb: Climb) -> str:
    start, best = climb.start.value, climb.best
    if best == start:
        return number(start)
    change = f" ({(best - start) / abs(start):+.1%})".replace("-", "−") if start else ""
    return f"{number(start)} → {number(best)}{change}"


def fate_of(trial: Trial) -> str:
    return f"kept: {number(trial.best)}" if trial.is_kept else f"dropped: {trial.why_dropped}"
