"""Metric loops: each tick is kept or dropped, and the best is measured again at the end."""

import statistics
from datetime import datetime
from decimal import Decimal

from treadle_core.loop.evidence import Baseline, CheckRun, Proof, Reading
from treadle_core.loop.hooks import Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.outcomes import Failed, Outcome, OutOfMoney, Prepared, Proved, Ticked
from treadle_core.loop.states import Exhausted, Prove, QueuedJob, Stalled, Tick
from treadle_core.loop.transitions import (
    ask_operator,
    hold,
    next_step,
    provider_hold,
    queue,
    rest,
    through_gates,
    wait,
)
from treadle_core.text import one_line
from treadle_core.units import number
from .state import (
    PLATEAU,
    Candidate,
    Measure,
    Measured,
    Metric,
    MetricProgress,
    MetricSpec,
    Trial,
    progress_of,
    with_progress,
)


class MetricRules(Rules):
    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        match outcome, loop.spec[MetricSpec].metric, progress_of(loop):
            case Prepared(baseline=Baseline(reading=Reading() as start)), Metric() as metric, _:
                return with_progress(
                    loop, MetricProgress(metric=metric, start=start, best=start.value)
                )
            case Ticked() as tick, _, MetricProgress() as progress:
                work = Candidate(checkpoint=tick.checkpoint, check=tick.check, paths=tick.changed)
                return with_progress(loop, progress.but(candidate=work, has_left_litter=False))
            case _, _, MetricProgress() as progress if loop.checkpoint != before.checkpoint:
                return with_progress(loop, progress.but(candidate=None))
        return loop

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        if (progress := progress_of(loop)) is None:
            return None
        match outcome:
            case Ticked() if not isinstance(outcome.end, Failed):
                return _after_tick(loop, outcome, now)
            case Measured():
                return _after_measuring(loop, outcome)
            case Proved(proof=proof) if loop.checkpoint and proof.commit == loop.commit:
                return _after_last_proof(loop, progress, proof)
        return None

    def next_step(self, loop: Loop) -> Loop | None:
        """Any tick voids a proof, so a loop that has one has just had its last measurement."""
        if (progress := progress_of(loop)) is None or loop.proof is not None:
            return None
        is_over = progress.metric.is_met_by(progress.best) or loop.streaks.drops >= PLATEAU
        is_due = loop.budget.limit_hit or (is_over and not (loop.unread or loop.is_mending))
        return queue(loop, Prove()) if is_due else None

    def snapshot(self, loop: Loop, snapshot: Snapshot, *, is_present: bool) -> Snapshot:
        if (progress := progress_of(loop)) is None or is_present:
            return snapshot.but(value=progress.best if progress else None)
        if trials := [trial for trial in progress.trials if trial.tick <= snapshot.tick]:
            return snapshot.but(checkpoint=trials[-1].checkpoint, check=None, value=trials[-1].best)
        assert loop.baseline
        if loop.fork_point:
            return loop.fork_point.at.but(tick=snapshot.tick)
        start, value = loop.baseline, progress.start.value
        return snapshot.but(checkpoint=start.start, check=start.check, value=value)

    def rewind(self, loop: Loop, to: Snapshot) -> Loop:
        if (progress := progress_of(loop)) is None or to.value is None:
            return loop
        return with_progress(loop, progress.but(best=to.value, candidate=None, failure=None))


def is_worth_measuring(tick: Ticked) -> bool:
    """Only work that could be kept is worth a fresh checkout."""
    is_sound = not (tick.breaches or tick.checkpoint.left_out)
    return bool(tick.changed) and is_sound and (tick.check is None or tick.check.passed)


def would_keep(loop: Loop, value: Decimal) -> bool:
    """A tick that answers a reviewer or CI need only be no worse. A merge has no measure."""
    progress = progress_of(loop)
    assert progress
    gain, noise = progress.metric.gain(progress.best, value), progress.noise
    return bool(loop.conflicts) or (gain >= -noise if loop.is_mending else gain > noise)


def _after_tick(loop: Loop, tick: Ticked, now: datetime) -> Loop:
    """One that was cut off for free is not judged, and the next goes on from its work."""
    if pause := provider_hold(loop, tick.end, now):
        return next_step(loop) if loop.budget.limit_hit else hold(loop, pause, then=Tick())
    if tick.end == OutOfMoney(daily=True):
        return next_step(loop)
    if is_worth_measuring(tick):
        return queue(loop, Measure())
    if not tick.changed:
        return _after_trial(loop if tick.notes.question else _drop(loop, "it changed nothing"))
    if tick.check and not tick.check.passed:
        return _after_trial(_drop(loop, f"the check {tick.check.result}", failure=tick.check))
    fault, *_ = (*tick.breaches, *tick.checkpoint.left_out)
    return _after_trial(_drop(loop, one_line(fault, 200).rstrip(".")))


def _after_measuring(loop: Loop, measured: Measured) -> Loop:
    progress, candidate = _work_of(loop)
    proof = measured.proof
    if why := _why_not_to_keep(loop, proof):
        failure = proof.run if proof.run and not proof.run.passed else None
        return _after_trial(_drop(loop, why, proof.value, failure))
    assert proof.value is not None
    check = candidate.check and candidate.check.for_the_same_files(measured.checkpoint)
    kept = loop.but(checkpoint=measured.checkpoint, check=check)
    kept = with_progress(kept, progress.but(best=proof.value))
    kept = _record(kept, proof.value, None).counting(drops=0)
    return queue(kept, Prove()) if loop.is_mending else _after_trial(kept)


def _after_last_proof(loop: Loop, progress: MetricProgress, proof: Proof) -> Loop:
    """These measurements stand in for the first, and for the one that the commit was kept on."""
    is_level = loop.streaks.drops >= PLATEAU
    if proof.value is not None:
        progress = progress.but(best=proof.value)
    if proof.base_values:
        start = progress.start.but(value=statistics.median_low(proof.base_values))
        progress = progress.but(start=start)
    loop = with_progress(loop, progress)
    # Once a newer base is merged in, its own changes have moved the number too.
    if proof.passed and (progress.has_succeeded or loop.refreshed_after is not None):
        return through_gates(loop.but(conflicts=()).counting(drops=0))
    return rest(loop, Exhausted(limit="plateau")) if is_level else next_step(loop)


def _why_not_to_keep(loop: Loop, proof: Proof) -> str | None:
    progress, _ = _work_of(loop)
    if proof.run and not proof.run.passed:
        return f"on a fresh checkout, `{one_line(proof.run.command, 80)}` {proof.run.result}"
    if proof.hidden_check_passed is False:
        return "the hidden check failed"
    if proof.breaches:
        return one_line(proof.breaches[0], 200).rstrip(".")
    if proof.protected and proof.has_a_question:
        paths = one_line(", ".join(proof.protected.paths), 200)
        return f"it changed {paths}, which is protected" if paths else "it dropped an old test"
    for value in proof.values:
        if not would_keep(loop, value):
            pair = number(value), number(progress.best)
            if progress.metric.gain(progress.best, value) > 0:
                return "{} beats {} by less than runs of the same code differ".format(*pair)
            return "{} is no better than {}".format(*pair)
    return None


def _drop(
    loop: Loop, why: str, value: Decimal | None = None, failure: CheckRun | None = None
) -> Loop:
    _, candidate = _work_of(loop)
    line = f"- Treadle dropped tick {loop.budget.ticks}: {why}."
    if candidate.paths:
        line += f" It had changed {one_line(', '.join(candidate.paths), 200)}."
    loop = loop.but(notes=loop.notes.but(text=f"{loop.notes.text.rstrip()}\n{line}\n"))
    return _record(loop, value, why, failure).counting(drops=loop.streaks.drops + 1)


def _record(
    loop: Loop, value: Decimal | None, why_dropped: str | None, failure: CheckRun | None = None
) -> Loop:
    assert loop.checkpoint
    progress, candidate = _work_of(loop)
    trial = Trial(
        title=loop.notes.title,
        tick=loop.budget.ticks,
        value=value,
        why_dropped=why_dropped,
        paths=candidate.paths,
        best=progress.best,
        checkpoint=loop.checkpoint,
    )
    progress = progress.but(trials=(*progress.trials, trial), candidate=None, failure=failure)
    return with_progress(loop, progress.but(has_left_litter=bool(candidate.checkpoint.left_out)))


def _after_trial(loop: Loop) -> Loop:
    loop = loop.counting(idle=0)
    if loop.notes.question:
        return ask_operator(loop)
    if loop.is_mending and loop.streaks.drops >= PLATEAU:
        return wait(loop.counting(drops=0), Stalled())
    return next_step(loop)


def _work_of(loop: Loop) -> tuple[MetricProgress, Candidate]:
    progress = progress_of(loop)
    assert progress
    assert progress.candidate
    return progress, progress.candidate
