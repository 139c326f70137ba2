"""The life of a job process, from its input to its result."""

import secrets
import socket
import traceback
from contextlib import suppress

from treadle_core.loop.events import Finished
from treadle_core.loop.outcomes import Failed, HandedOver, Interrupted, Outcome, Proved
from treadle_core.loop.states import (
    GoBack,
    HandOver,
    InstantJob,
    Job,
    Prepare,
    Prove,
    Running,
    Tick,
)
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.sandboxed_runner import SandboxBroken
from treadle_core.sandbox.supervisor import CutShort, Supervisor, end_tagged
from treadle_core.workspace.git import GitError
from treadle_core.workspace.handover import hand_over
from .context import JobContext
from .crash_recovery import abandon, salvage
from .hooks import JOB_HOOKS
from .job_input import JobInput
from .prepare import prepare
from .prove import prove
from .rewind_and_fork import branch_off, go_back
from .tick import tick


def run_job(link: socket.socket) -> None:
    """The caller holds the job's lock. A driver that died halfway through sent no valid input."""
    supervisor = Supervisor()
    job_input = JobInput.model_validate_json(link.makefile("rb").readline())
    assert isinstance(job_input.loop.state, Running)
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
    ctx.folder.write_result(
        Finished(
            job=ctx.loop.jobs,
            outcome=outcome,
            cost=ctx.journal.cost,
            processes_ended=supervisor.processes_ended,
            refused_hosts=ctx.refused_hosts,
        )
    )
    with suppress(OSError):
        link.send(b".")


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
            return Proved(proof=prove(ctx, ctx.loop))
        case HandOver():
            delivery = hand_over(ctx.checkpoints, ctx.workspace, ctx.loop, ctx.mask)
            return HandedOver(delivery=delivery)
        case _:
            return next(filter(None, (hooks.run(ctx, job) for hooks in JOB_HOOKS)))


def _recover(ctx: JobContext, job: Job) -> Outcome:
    ctx.journal.charge_what_was_in_flight()
    if isinstance(job, InstantJob):
        return _carry_out(ctx, job)
    if isinstance(job, Tick):
        return salvage(ctx)
    return abandon(ctx) if job.role else Interrupted()
