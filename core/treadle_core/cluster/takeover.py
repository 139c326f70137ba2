"""What becomes of a dead worker's jobs, and of their cost if it comes back."""

import logging
from decimal import Decimal

from treadle_core.jobs.folder import JobFolder
from treadle_core.locks import is_held
from treadle_core.loop.budget import Cost
from treadle_core.loop.events import Charged, Finished
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Interrupted, Ticked
from treadle_core.loop.states import InstantJob, Running, Tick
from treadle_core.store.writer import Writer
from treadle_core.units import dollars
from . import job_queue
from .engine import ClusterEngine
from .worker_registry import LostJob, WorkerRegistry

log = logging.getLogger(__name__)


def take_over(store: Writer, name: str) -> None:
    """Its ticks have killed themselves by now. An instant job is simply run again."""
    registry = WorkerRegistry(store)
    if (running := registry.remove(name, only_if_expired=True)) is None:
        return
    log.warning("Worker %s has gone silent, and its %d jobs are taken over", name, len(running))
    job_queue.clear(store.connection, name)
    for loop in map(store.loop, running):
        if isinstance(loop.state, Running) and not isinstance(loop.state.job, InstantJob):
            finished = _as_interrupted(loop, loop.state)
            if loop.state.job.role:
                charged = finished.cost.usd if finished.cost else Decimal(0)
                registry.note_lost(name, loop.id, loop.jobs, charged)
            store.apply(loop.id, finished)


def charge_lost_job(engine: ClusterEngine, lost: LostJob) -> None:
    """An estimate that proves too low is made up. One that may be too high stands."""
    folder = JobFolder(engine.workspace(lost.loop_id).job(lost.job))
    if is_held(folder.lock):
        return
    progress = folder.progress()
    more = (progress.spent or 0) + progress.in_flight - dollars(lost.charged)
    with engine.writing() as store:
        if WorkerRegistry(store).forget(lost) and more > 0:
            store.apply(lost.loop_id, Charged(usd=more))


def _as_interrupted(loop: Loop, running: Running) -> Finished:
    cost = _estimate(loop, running) if running.job.role else None
    if not isinstance(running.job, Tick):
        return Finished(job=loop.jobs, outcome=Interrupted(), cost=cost)
    ticked = Ticked(end=Interrupted(), checkpoint=loop.workpiece, notes=loop.notes)
    return Finished(job=loop.jobs, outcome=ticked, cost=cost)


def _estimate(loop: Loop, running: Running) -> Cost | None:
    """An agent that reports only afterwards is charged what its last run cost."""
    progress, usual = running.progress, loop.likely_cost
    known = (progress.spent or 0) + progress.in_flight
    has_spent_nothing = progress.stage == "agent" and progress.spent == 0
    if not (known or usual or has_spent_nothing):
        return None
    return Cost(usd=known or usual, metered=not usual)
