"""The life of a tick process, from its order to its result."""

import secrets
import socket
import traceback
from contextlib import suppress
from typing import assert_never

from treadle_core.loop.events import Finished
from treadle_core.loop.outcomes import Failed, HandedOver, Interrupted, Outcome
from treadle_core.loop.states import (
    Choose,
    Critique,
    GoBack,
    HandOver,
    Job,
    Prepare,
    Prove,
    Reflect,
    Refresh,
    Review,
    Running,
    Ship,
    Tick,
    Weigh,
)
from treadle_core.sandbox.cell import SandboxBroken
from treadle_core.sandbox.limits import LimitPassed
from treadle_core.sandbox.supervisor import CutShort, Supervisor, end_marked
from treadle_core.tick.context import Context
from treadle_core.tick.judging import abandon, choose, critique, reflect, review
from treadle_core.tick.order import Order
from treadle_core.tick.prepare import prepare
from treadle_core.tick.proving import prove, weigh
from treadle_core.tick.ship import refresh, ship
from treadle_core.tick.snapshots import branch_off, go_back
from treadle_core.tick.tick import salvage, tick
from treadle_core.workspace.git import GitError
from treadle_core.workspace.handover import hand_over


def serve_order(link: socket.socket) -> None:
    """The caller holds the job's lock. A driver that died halfway through sent no valid order."""
    supervisor = Supervisor()
    order = Order.model_validate_json(link.makefile("rb").readline())
    assert isinstance(order.loop.state, Running)
    mark = secrets.token_hex(16)
    job = Context(order, supervisor, mark)
    if earlier := job.folder.started():
        end_marked(earlier.mark)
    else:
        job.folder.mark_started(mark)
    if job.folder.is_cut:
        supervisor.cut()
    outcome = _attempt(job, order.loop.state.job, is_second_try=earlier is not None)
    supervisor.clear()
    job.close()
    job.folder.write_result(
        Finished(
            job=order.loop.jobs,
            outcome=outcome,
            cost=job.journal.cost,
            processes_ended=supervisor.processes_ended,
            refused_hosts=job.refused_hosts,
        )
    )
    with suppress(OSError):
        link.send(b".")


def _attempt(job: Context, kind: Job, *, is_second_try: bool) -> Outcome:
    try:
        for stale in job.workspace.records.glob("*.lock"):
            stale.unlink()
        return _recover(job, kind) if is_second_try else _carry_out(job, kind)
    except CutShort:
        return Interrupted()
    except LimitPassed as passed:
        return passed.outcome
    except SandboxBroken as broken:
        return Failed(cause="sandbox", detail=str(broken))
    except (GitError, OSError) as error:
        if job.supervisor.is_cut and isinstance(kind, Prepare):
            return Interrupted()
        detail = f"Treadle could not work with the loop's files: {error}"
        return Failed(cause="internal", detail=detail)
    except Exception:
        detail = "Treadle met an error of its own. The work so far is kept."
        return Failed(cause="internal", detail=detail, output=traceback.format_exc())


def _carry_out(job: Context, kind: Job) -> Outcome:
    match kind:
        case Prepare():
            return branch_off(job, job.loop.seed) if job.loop.seed else prepare(job)
        case GoBack(to=snapshot):
            return go_back(job, snapshot)
        case Tick():
            return tick(job)
        case Prove():
            return prove(job)
        case Weigh():
            return weigh(job)
        case Review():
            return review(job)
        case Critique():
            return critique(job)
        case Choose():
            return choose(job, kind)
        case Reflect():
            return reflect(job)
        case Ship():
            return ship(job)
        case Refresh():
            return refresh(job)
        case HandOver():
            return HandedOver(delivery=hand_over(job.vault, job.workspace, job.loop, job.mask))
        case _:
            assert_never(kind)


def _recover(job: Context, kind: Job) -> Outcome:
    job.journal.charge_what_was_in_flight()
    match kind:
        case Tick():
            return salvage(job)
        case Review() | Critique() | Choose() | Reflect():
            return abandon(job)
        case HandOver() | GoBack():
            return _carry_out(job, kind)
        case _:
            return Interrupted()
