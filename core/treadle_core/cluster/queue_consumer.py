"""Takes one worker's jobs from its queue, through any loss of the database."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from procrastinate import App, PsycopgConnector, RetryStrategy

from treadle_core.cluster import job_queue
from treadle_core.cluster.engine import ClusterEngine
from treadle_core.cluster.worker_registry import WorkerRegistry
from treadle_core.store.postgres import Postgres

log = logging.getLogger(__name__)

_RETRY_AFTER_S = 1
# Admission is what limits the jobs, and instant jobs take no slot.
_AT_ONCE = 1_000


async def consume(
    engine: ClusterEngine, worker: str, drive: Callable[[str, int], Awaitable[None]]
) -> None:
    """Until cancelled. Procrastinate's worker ends when a connection fails, and is begun again."""
    while True:
        try:
            await asyncio.to_thread(_requeue, engine, worker)
            await _run(engine, worker, drive)
        except Exception as error:
            log.error("The queue cannot be read for now: %s", error)
        if (task := asyncio.current_task()) and task.cancelling():
            # Its shutdown can raise an error of its own in place of the cancellation.
            raise asyncio.CancelledError
        await asyncio.sleep(_RETRY_AFTER_S)


def _requeue(engine: ClusterEngine, worker: str) -> None:
    """The store says what is owed. Procrastinate never takes back a job that it handed out."""
    with engine.store.write() as store:
        job_queue.clear(store.connection, worker)
        for loop_id, job in WorkerRegistry(store).running_on(worker).items():
            job_queue.enqueue(store.connection, worker, loop_id, job)


async def _run(
    engine: ClusterEngine, worker: str, drive: Callable[[str, int], Awaitable[None]]
) -> None:
    database = engine.store.database
    assert isinstance(database, Postgres)
    connector = PsycopgConnector(
        kwargs=database.settings,
        min_size=1,
        max_size=2,
        timeout=5,
    )
    app = App(connector=connector)
    app.task(name=job_queue.TASK, retry=RetryStrategy(wait=_RETRY_AFTER_S))(drive)
    async with app.open_async():
        await app.run_worker_async(
            queues=[worker],
            concurrency=_AT_ONCE,
            # Its wake-up can be lost, and then the next poll finds the job.
            fetch_job_polling_interval=0.25,
            shutdown_graceful_timeout=0,
            delete_jobs="always",
            install_signal_handlers=False,
        )
