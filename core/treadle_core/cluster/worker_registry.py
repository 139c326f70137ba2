"""Which workers there are, which loops each has, and who leads.

Every time here is the database's own, so that no two machines need agree on the hour.
"""

from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import Double, cast, delete, func, insert, select, text, update

from treadle_core.engine.worker_info import WorkerInfo, WorkerProfile
from treadle_core.store.reader import Reader
from treadle_core.store.tables import leads, loops, lost_jobs, workers

_NOW = cast(func.extract("epoch", func.clock_timestamp()), Double)
_LEAD = text(f"""
    INSERT INTO {leads.name} VALUES (:name, :holder, extract(epoch FROM clock_timestamp()) + :span)
    ON CONFLICT (name) DO UPDATE SET holder = :holder, expires_at = excluded.expires_at
    WHERE leads.holder = :holder OR leads.expires_at < extract(epoch FROM clock_timestamp())
""")


class LostJob(NamedTuple):
    loop_id: str
    job: int
    charged: float


class WorkerRegistry:
    """For a shared database only."""

    def __init__(self, store: Reader) -> None:
        self._connection = store.connection

    def workers(self) -> list[WorkerInfo]:
        at_work = (loops.c.worker == workers.c.name) & (loops.c.state == "running")
        running = select(func.count()).where(at_work, loops.c.job.is_not(None)).scalar_subquery()
        found = select(
            *workers.c["name", "document", "is_draining"],
            _NOW - workers.c.seen_at,
            workers.c.expires_at < _NOW,
            running,
        )
        rows = self._connection.execute(found.order_by(workers.c.name))
        return [
            WorkerInfo(name, WorkerProfile.model_validate_json(doc), *rest)
            for name, doc, *rest in rows
        ]

    def join(self, name: str, profile: WorkerProfile, span: timedelta) -> None:
        """One that was only restarted keeps its loops."""
        self._connection.execute(delete(workers).where(workers.c.name == name))
        beat = _heartbeat(profile, span)
        self._connection.execute(insert(workers).values(name=name, is_draining=False, **beat))

    def renew(self, name: str, profile: WorkerProfile, span: timedelta) -> bool | None:
        """Whether it is to drain. None if it has been given up for dead."""
        own = update(workers).where(workers.c.name == name).values(_heartbeat(profile, span))
        is_draining: bool | None = self._connection.scalar(own.returning(workers.c.is_draining))
        return is_draining

    def drain(self, name: str) -> None:
        own = update(workers).where(workers.c.name == name)
        self._connection.execute(own, {"is_draining": True})

    def remove(self, name: str, *, only_if_expired: bool) -> list[str] | None:
        """The loops that it was running. None if it has just renewed after all."""
        gone = delete(workers).where(workers.c.name == name)
        gone = gone.where(workers.c.expires_at < _NOW) if only_if_expired else gone
        if not self._connection.execute(gone).rowcount:
            return None
        running = self.running_on(name)
        self._connection.execute(update(loops).where(loops.c.worker == name), {"worker": None})
        return [*running]

    def running_on(self, name: str) -> dict[str, int]:
        """The number of each loop's present job, by the loop's id."""
        own = (loops.c.worker == name, loops.c.state == "running", loops.c.job.is_not(None))
        return dict(self._connection.execute(select(loops.c.id, loops.c.jobs).where(*own)).all())

    def worker_of(self, loop_id: str) -> str | None:
        found = select(loops.c.worker).where(loops.c.id == loop_id)
        name: str | None = self._connection.scalar(found)
        return name

    def assign(self, loop_id: str, name: str) -> None:
        self._connection.execute(update(loops).where(loops.c.id == loop_id), {"worker": name})

    def note_lost(self, name: str, loop_id: str, job: int, charged: Decimal) -> None:
        row = {"worker": name, "loop_id": loop_id, "job": job, "charged": float(charged)}
        self._connection.execute(insert(lost_jobs), row)

    def lost_by(self, name: str) -> list[LostJob]:
        found = select(*lost_jobs.c["loop_id", "job", "charged"]).where(lost_jobs.c.worker == name)
        return [LostJob(*row) for row in self._connection.execute(found)]

    def forget(self, lost: LostJob) -> bool:
        """False if that has been done already."""
        same = (lost_jobs.c.loop_id == lost.loop_id, lost_jobs.c.job == lost.job)
        return bool(self._connection.execute(delete(lost_jobs).where(*same)).rowcount)

    def lead(self, name: str, holder: str, span: timedelta) -> bool:
        """Take the lead if it is free, or keep it."""
        asked = {"name": name, "holder": holder, "span": span.total_seconds()}
        return bool(self._connection.execute(_LEAD, asked).rowcount)

    def step_down(self, name: str, holder: str) -> None:
        own = (leads.c.name == name, leads.c.holder == holder)
        self._connection.execute(delete(leads).where(*own))


def _heartbeat(profile: WorkerProfile, span: timedelta) -> dict[str, object]:
    expires_at = _NOW + span.total_seconds()
    return {"document": profile.model_dump_json(), "seen_at": _NOW, "expires_at": expires_at}
