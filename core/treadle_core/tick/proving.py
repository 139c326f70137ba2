"""Jobs that test a commit on a fresh checkout."""

from collections.abc import Callable
from decimal import Decimal

from treadle_core.files import remove
from treadle_core.loop.evidence import Proof
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Proved, Weighed
from treadle_core.tick.context import Context
from treadle_core.units import number
from treadle_core.workspace.proof import Prover


def prove(job: Context) -> Proved:
    return Proved(proof=_proof(job, job.loop, lambda _: True))


def weigh(job: Context) -> Weighed:
    """The work becomes one commit on the best, so that no step between them reaches the branch."""
    loop, climb = job.loop, job.loop.climb
    assert loop.checkpoint
    assert climb
    assert climb.candidate
    work = climb.candidate.checkpoint
    proof = _proof(
        job,
        loop.but(checkpoint=work),
        loop.would_keep,
    )
    if proof.value is None:
        return Weighed(proof=proof, checkpoint=work)
    message = f"Tick {loop.budget.ticks}: {number(climb.best)} → {number(proof.value)}"
    commit = job.vault.commit_on(loop.checkpoint.commit, work.tree, message)
    return Weighed(proof=proof, checkpoint=work.but(commit=commit))


def _proof(job: Context, loop: Loop, measure_again_after: Callable[[Decimal], bool]) -> Proof:
    site = job.workspace.proof
    try:
        prover = Prover(job.bench_at(site), job.hidden_bench_at(site), loop)
        return prover.prove(job.order.knowledge, measure_again_after)
    finally:
        remove(site.path)
