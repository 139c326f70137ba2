"""Proves a loop's checkpoint on a fresh checkout, with what its features add."""

from functools import partial

from treadle_core.loop.evidence import Proof
from treadle_core.loop.model import Loop
from treadle_core.proof.prover import Prover
from .base_cache import BaseCache
from .context import JobContext
from .hooks import JOB_HOOKS


def prove(ctx: JobContext, loop: Loop) -> Proof:
    proof = _prove(ctx, loop)
    if loop.baseline and _has_a_second_check_gone_red(ctx, loop, proof):
        return _prove(ctx, loop.but(baseline=loop.baseline.but(second_check_passed=False)))
    return proof


def _has_a_second_check_gone_red(ctx: JobContext, loop: Loop, proof: Proof) -> bool:
    """On the base, where only an earlier loop has seen it pass."""
    command, run, baseline = loop.spec.second_check, proof.run, loop.baseline
    if run is None or run.passed or run.command != command:
        return False
    if not (baseline and baseline.is_second_check_remembered):
        return False
    runner = ctx.runner_at(ctx.workspace.proof)
    try:
        runner.lay_out(loop.base)
        if runner.set_up() or runner.check(run.command).passed:
            return False
        BaseCache(ctx, loop.base).forget_first_check(runner, run.command)
        return True
    finally:
        ctx.workspace.discard(ctx.workspace.proof.path)


def _prove(ctx: JobContext, loop: Loop) -> Proof:
    dirs, proved = ctx.workspace.proof, ctx.workspace.proved
    ctx.workspace.discard(proved.path)
    true_base = loop.base
    for hooks in JOB_HOOKS:
        loop = hooks.as_judged(ctx, loop)
    try:
        runners = ctx.runner_at(dirs), ctx.hidden_runner_at(dirs), ctx.side_runner
        prover = Prover(*runners, loop, BaseCache(ctx, loop.base), proved, true_base)
        proof = prover.prove(
            early=[partial(hooks.examine, ctx, prover) for hooks in JOB_HOOKS],
            late=[partial(hooks.add_to_proof, ctx, prover) for hooks in JOB_HOOKS],
        )
        for hooks in JOB_HOOKS:
            proof = hooks.after_proof(ctx, prover, proof)
        prover.put_aside()
        return proof
    finally:
        ctx.workspace.discard(dirs.path)
