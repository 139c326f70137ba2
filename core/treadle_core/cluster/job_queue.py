"""Each worker's queue of jobs, in Procrastinate.

It is written in the store's own transactions, and consumed through any loss of the database.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from procrastinate import App, PsycopgConnector, RetryStrategy, SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.types import JSONDict
from sqlalchemy import Connection, text

from treadle_core.errors import StoreUnavailable
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Running
from treadle_core.store.postgres import Postgres, driver_of
from treadle_core.store.store import Store
from treadle_core.store.writer import Writer
from .worker_registry import WorkerRegistry

log = logging.getLogger(__name__)

_TASK = "treadle.drive"

# Its connector is never opened: every call is given a connection.
_JOBS = JobManager(SyncPsycopgConnector())
_CLEAR = text("DELETE FROM procrastinate_jobs WHERE queue_name = :worker")

_RETRY_AFTER_S = 1
# Admission is what limits the jobs, and instant jobs take no slot.
_AT_ONCE = 1_000


def dispatch(store: Writer, loop: Loop) -> None:
    """Put its job in its worker's queue. One that has no worker waits to be adopted."""
    if isinstance(loop.state, Running) and (worker := WorkerRegistry(store).worker_of(loop.id)):
        _enqueue(store.connection, worker, loop.id, loop.jobs)


def _enqueue(connection: Connection, worker: str, loop_id: str, job: int) -> None:
    arguments: JSONDict = {"loop_id": loop_id, "job": job}
    entry = Job(queue=worker, lock=None, queueing_lock=None, task_name=_TASK, task_kwargs=arguments)
    try:
        _JOBS.defer_job(entry, connection=driver_of(connection))
    except ConnectorException as error:
        raise StoreUnavailable(f"A job could not be queued: {error.__cause__}") from None


def clear(connection: Connection, worker: str) -> None:
    connection.execute(_CLEAR, {"worker": worker})


async def consume(store: Store, worker: str, drive: Callable[[str, int], Awaitable[None]]) -> None:
    """Until cancelled. Procrastinate's worker ends when a connection fails, and is begun again."""
    while True:
        try:
            await asyncio.to_thread(_requeue, store, worker)
            await _until_cancelled(asyncio.create_task(_run(store, worker, drive)))
        except Exception as error:
            log.error("The queue cannot be read for now: %s", error)
        if (task := asyncio.current_task()) and task.cancelling():
            # Its shutdown can raise an error of its own in place of the cancellation.
            raise asyncio.CancelledError
        await asyncio.sleep(_RETRY_AFTER_S)


async def _until_cancelled(task: asyncio.Task[None]) -> None:
    """The libraries below use `wait_for`, in which Python 3.11 can lose a cancellation."""
    try:
        await asyncio.wait([task])
    finally:
        while task.cancel():
            await asyncio.wait([task], timeout=_RETRY_AFTER_S)
        error = None if task.cancelled() else task.exception()
    if error:
        raise error


def _requeue(store: Store, worker: str) -> None:
    """The store says what is owed. Procrastinate never takes back a job that it handed out."""
    with store.write() as writer:
        clear(writer.connection, worker)
        for loop_id, job in WorkerRegistry(writer).running_on(worker).items():
            _enqueue(writer.connection, worker, loop_id, job)


async def _run(store: Store, worker: str, drive: Callable[[str, int], Awaitable[None]]) -> None:
    database = store.database
    assert isinstance(database, Postgres)
    connector = PsycopgConnector(kwargs=database.settings, min_size=1, max_size=2, timeout=5)
    app = App(connector=connector)
    app.task(name=_TASK, retry=RetryStrategy(wait=_RETRY_AFTER_S))(drive)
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
