"""Each worker's queue of jobs, in Procrastinate. It is written in the store's own transactions."""

from procrastinate import SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.types import JSONDict
from sqlalchemy import Connection, text

from treadle_core.cluster.worker_registry import WorkerRegistry
from treadle_core.errors import StoreUnavailable
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Running
from treadle_core.store.postgres import driver_of
from treadle_core.store.writer import Writer

TASK = "treadle.drive"

# Its connector is never opened: every call is given a connection.
_JOBS = JobManager(SyncPsycopgConnector())
_CLEAR = text("DELETE FROM procrastinate_jobs WHERE queue_name = :worker")


def dispatch(store: Writer, loop: Loop) -> None:
    """Put its job in its worker's queue. One that has no worker waits to be adopted."""
    if isinstance(loop.state, Running) and (worker := WorkerRegistry(store).worker_of(loop.id)):
        enqueue(store.connection, worker, loop.id, loop.jobs)


def enqueue(connection: Connection, worker: str, loop_id: str, job: int) -> None:
    arguments: JSONDict = {"loop_id": loop_id, "job": job}
    entry = Job(queue=worker, lock=None, queueing_lock=None, task_name=TASK, task_kwargs=arguments)
    try:
        _JOBS.defer_job(entry, connection=driver_of(connection))
    except ConnectorException as error:
        raise StoreUnavailable(f"A job could not be queued: {error.__cause__}") from None


def clear(connection: Connection, worker: str) -> None:
    connection.execute(_CLEAR, {"worker": worker})
