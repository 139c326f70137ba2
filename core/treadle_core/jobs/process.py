"""The life of a job process, from its input to its result."""

import errno
import os
import secrets
import socket
import time
import traceback
from contextlib import suppress

from treadle_core.disk_space import is_nearly_full, make_room
from treadle_core.files import remove
from treadle_core.loop.events import Finished
from treadle_core.loop.evidence import Checkpoint
from treadle_core.loop.outcomes import (
    FULL_DISK,
    Failed,
    HandedOver,
    Interrupted,
    Outcome,
    Proved,
    Ticked,
)
from treadle_core.loop.states import (
    GoBack,
    HandOver,
    InstantJob,
    Job,
    Prepare,
    Prove,
    QueuedJob,
    Running,
    Tick,
)
from treadle_core.sandbox.backends.syscalls import lower_priority
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.sandboxed_runner import SandboxBroken
from treadle_core.sandbox.supervisor import CutShort, Supervisor, end_tagged
from treadle_core.workspace.committer import CannotSign
from treadle_core.workspace.git import GitError
from treadle_core.workspace.handover import hand_over
from .context import JobContext
from .history import fit_to_merge
from .hooks import JOB_HOOKS
from .job_input import JobInput
from .prepare import prepare
from .prove import prove
from .rewind_and_fork import branch_off, go_back
from .save_killed_tick import abandon, salvage
from .tick import tick

_TRY_AGAIN_S = 1


def run_job(link: socket.socket) -> None:
    """The caller holds the job's lock. A driver that died halfway through sent no valid input."""
    supervisor = Supervisor()
    if not (line := link.makefile("rb").readline()):
        return
    job_input = JobInput.model_validate_json(line)
    assert isinstance(job_input.loop.state, Running)
    if job_input.purpose == "spare":
        lower_priority()
    tag = secrets.token_hex(16)
    ctx = JobContext(job_input, supervisor, tag)
    if earlier := ctx.folder.started():
        end_tagged(earlier.tag)
    else:
        ctx.folder.mark_started(tag)
    if ctx.folder.is_cut:
        supervisor.cut()
    outcome = _attempt(ctx, job_input.loop.state.job, is_second_try=earlier is not None)
    supervisor.clear()
    ctx.close()
    finished = Finished(
        job=ctx.loop.jobs,
        outcome=_blaming_a_full_disk(ctx, outcome),
        cost=ctx.journal.cost,
        processes_ended=supervisor.processes_ended,
        refused_hosts=ctx.refused_hosts,
        outputs=ctx.outputs,
        sandbox=ctx.input.policy.level,
        interrupted_an_agent=isinstance(outcome, Interrupted) and ctx.journal.agent_began,
    )
    while not _has_written(ctx, finished):
        time.sleep(_TRY_AGAIN_S)
    with suppress(OSError):
        link.send(b".")
    if trash := ctx.workspace.trash:
        os.nice(19)
        for folder in trash:
            with suppress(OSError):
                remove(folder)


def _blaming_a_full_disk(ctx: JobContext, outcome: Outcome) -> Outcome:
    end = outcome.end if isinstance(outcome, Ticked) else outcome
    can_wait = isinstance(ctx.loop.next_job, QueuedJob)
    if not (isinstance(end, Failed) and can_wait and is_nearly_full(ctx.home.path)):
        return outcome
    return outcome.but(end=FULL_DISK) if isinstance(outcome, Ticked) else FULL_DISK


def _has_written(ctx: JobContext, finished: Finished) -> bool:
    """False while the disk is full."""
    make_room(ctx.home.path)
    try:
        ctx.folder.write_result(finished)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    return ctx.folder.has_result


def _attempt(ctx: JobContext, job: Job, *, is_second_try: bool) -> Outcome:
    try:
        for stale in ctx.workspace.records.glob("*.lock"):
            stale.unlink()
        return _recover(ctx, job) if is_second_try else _carry_out(ctx, job)
    except CutShort:
        return Interrupted()
    except LimitPassed as passed:
        return passed.outcome
    except SandboxBroken as broken:
        return Failed(cause="sandbox", detail=str(broken))
    except CannotSign as error:
        return Failed(cause="handover", detail=str(error))
    except (GitError, OSError) as error:
        if ctx.supervisor.is_cut and isinstance(job, Prepare):
            return Interrupted()
        detail = f"Treadle could not work with the loop's files: {error}"
        return Failed(cause="internal", detail=detail)
    except Exception:
        detail = "Treadle met an error of its own. The work so far is kept."
        return Failed(cause="internal", detail=detail, output=traceback.format_exc())


def _carry_out(ctx: JobContext, job: Job) -> Outcome:
    match job:
        case Prepare():
            return branch_off(ctx, ctx.loop.fork_point) if ctx.loop.fork_point else prepare(ctx)
        case GoBack(to=snapshot):
            return go_back(ctx, snapshot)
        case Tick():
            return tick(ctx)
        case Prove():
            # A commit that `verify` is given stays as it is.
            rewritten = None if ctx.input.purpose == "fresh" else _rewrite(ctx)
            return Proved(proof=prove(ctx, ctx.loop), rewritten=rewritten)
        case HandOver():
            rewritten = None
            # Unfinished work is better handed over as ticks than not at all.
            with suppress(GitError):
                rewritten = _rewrite(ctx)
            delivery = hand_over(ctx.checkpoints, ctx.workspace, ctx.loop, ctx.mask)
            return HandedOver(delivery=delivery, rewritten=rewritten)
        case _:
            return next(filter(None, (hooks.run(ctx, job) for hooks in JOB_HOOKS)))


def _rewrite(ctx: JobContext) -> Checkpoint | None:
    """Verdicts and approvals are for the commit that was proved, and a candidate builds on one."""
    traits = ctx.loop.traits
    must_stay = traits.candidate if traits.is_measured else ctx.loop.proof
    if must_stay or (fit := fit_to_merge(ctx)) == ctx.loop.checkpoint:
        return None
    ctx.loop = ctx.loop.rewritten_as(fit)
    return fit


def _recover(ctx: JobContext, job: Job) -> Outcome:
    ctx.journal.charge_what_was_in_flight()
    if isinstance(job, InstantJob):
        return _carry_out(ctx, job)
    if isinstance(job, Tick):
        return salvage(ctx)
    return abandon(ctx) if job.role else Interrupted()
