"""Metric loops: each tick is kept or dropped, and the best is measured again at the end."""

from decimal import Decimal

from treadle_core.excerpts import one_line
from treadle_core.loop.evidence import CheckRun, Proof
from treadle_core.loop.gates import through_gates
from treadle_core.loop.metrics import PLATEAU, Candidate, Climb, Trial
from treadle_core.loop.model import Loop
from treadle_core.loop.moves import carry_on, queue, rest, wait
from treadle_core.loop.outcomes import Ticked, Weighed
from treadle_core.loop.states import Exhausted, Prove, Question, Stalled, Weigh
from treadle_core.units import number


def after_tick(loop: Loop, tick: Ticked) -> Loop:
    """Only work that could be kept is worth a fresh checkout."""
    if tick.is_worth_weighing:
        return queue(loop, Weigh())
    if not tick.changed:
        return _go_on(loop if tick.notes.question else _drop(loop, "it changed nothing"))
    if tick.check and not tick.check.passed:
        return _go_on(_drop(loop, f"the check {tick.check.result}", failure=tick.check))
    fault, *_ = (*tick.breaches, *tick.checkpoint.left_out)
    return _go_on(_drop(loop, one_line(fault, 200).rstrip(".")))


def after_weighing(loop: Loop, weighed: Weighed) -> Loop:
    climb, candidate = _work_of(loop)
    proof = weighed.proof
    if why := _objection(loop, proof):
        failure = proof.run if proof.run and not proof.run.passed else None
        return _go_on(_drop(loop, why, proof.value, failure))
    assert proof.value is not None
    kept = loop.but(
        checkpoint=weighed.checkpoint, check=candidate.check, climb=climb.but(best=proof.value)
    )
    kept = _record(kept, proof.value, None).counting(drops=0)
    return queue(kept, Prove()) if loop.is_mending else _go_on(kept)


def after_last_proof(loop: Loop, proof: Proof) -> Loop:
    """This measurement stands in for the one that the commit was kept on."""
    assert loop.climb
    climb, is_level = loop.climb, loop.streaks.drops >= PLATEAU
    if proof.value is not None:
        climb = climb.but(best=proof.value)
    loop = loop.but(climb=climb)
    # Once a newer base is merged in, its own changes have moved the number too.
    if proof.passed and (climb.has_succeeded or loop.refreshed_after is not None):
        return through_gates(loop.but(conflicts=()).counting(drops=0))
    return rest(loop, Exhausted(limit="plateau")) if is_level else carry_on(loop)


def _objection(loop: Loop, proof: Proof) -> str | None:
    climb, _ = _work_of(loop)
    if proof.run and not proof.run.passed:
        return f"on a fresh checkout, `{one_line(proof.run.command, 80)}` {proof.run.result}"
    if proof.hidden_check_passed is False:
        return "the hidden check failed"
    if proof.breaches:
        return one_line(proof.breaches[0], 200).rstrip(".")
    if proof.protected and proof.protected.needs_approval:
        return f"it changed {one_line(', '.join(proof.protected.paths), 200)}, which is protected"
    for value in proof.values:
        if not loop.would_keep(value):
            is_better = climb.metric.gain(climb.best, value) > 0
            how = "within the noise of" if is_better else "no better than"
            return f"{number(value)} is {how} {number(climb.best)}"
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
    climb, candidate = _work_of(loop)
    trial = Trial(
        tick=loop.budget.ticks,
        value=value,
        why_dropped=why_dropped,
        paths=candidate.paths,
        best=climb.best,
        checkpoint=loop.checkpoint,
    )
    climb = climb.but(trials=(*climb.trials, trial), candidate=None, failure=failure)
    return loop.but(climb=climb.but(has_left_litter=bool(candidate.checkpoint.left_out)))


def _go_on(loop: Loop) -> Loop:
    loop = loop.counting(idle=0)
    if loop.notes.question:
        return wait(loop, Question(text=loop.notes.question, choices=loop.notes.choices))
    if loop.is_mending and loop.streaks.drops >= PLATEAU:
        return wait(loop.counting(drops=0), Stalled())
    return carry_on(loop)


def _work_of(loop: Loop) -> tuple[Climb, Candidate]:
    assert loop.climb
    assert loop.climb.candidate
    return loop.climb, loop.climb.candidate
