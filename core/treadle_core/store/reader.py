"""Questions to the store."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from treadle_core.loop.events import Finished
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Proved, Ticked
from treadle_core.loop.states import Hold, Job, QueuedJob
from treadle_core.units import dollars
from .hosts import Hosts
from .job_stats import JobStats
from .messages import with_earlier_messages
from .tables import events, heard, holds, loops

ACTIVE = ("queued", "running")
LIVE = (*ACTIVE, "waiting", "paused")

IS_LISTED = loops.c.kind != "attempt"
HAD_WORK = func.coalesce(loops.c.reason, "").not_in(["nothing_to_do", "answered"])


def newest_loops(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Loop]:
    found = select(loops.c.document).where(*conditions).order_by(loops.c.created_at.desc())
    return [whole_loop(connection, one) for one in connection.scalars(found.limit(limit)).all()]


def whole_loop(connection: Connection, document: str) -> Loop:
    return with_earlier_messages(connection, Loop.model_validate_json(document))


# Built once, because building a statement costs more than running it, and these run every tick.
_REVISION = select(func.coalesce(func.max(loops.c.revision), 0))
_LOOP = select(loops.c.document, loops.c.revision).where(loops.c.id == bindparam("id"))
_HOLDS = select(holds.c.name, holds.c.document)
_ACTIVE = (
    select(
        *loops.c[
            "id",
            "state",
            "reason",
            "job",
            "project",
            "expected_usd",
            "parent",
            "routine",
            "worker",
            "mail",
        ]
    )
    # A race whose attempts are at work has no job of its own.
    .where(loops.c.state.in_(ACTIVE), loops.c.job.is_not(None))
    .order_by(loops.c.since, loops.c.revision)
)
_DUE = select(loops.c.id).where(loops.c.wakes_at <= bindparam("now")).order_by(loops.c.since)
_NEXT_ALARM = select(func.min(loops.c.wakes_at))
_WAITING_FOR = (
    select(loops.c.id)
    .where(loops.c.state == "waiting", loops.c.reason == bindparam("reason"))
    .order_by(loops.c.since)
)

_WAITING_FOR_ROOM = _WAITING_FOR.where(loops.c.wakes_at.is_not(None))


class Active(NamedTuple):
    """As much of a queued or running loop as scheduling needs."""

    id: str
    state: str
    reason: str | None
    job: str
    project: str | None
    expected_usd: float
    parent: str | None
    routine: str | None
    worker: str | None
    mail: str

    @property
    def root(self) -> str:
        return self.parent or self.id

    @property
    def takes_a_slot(self) -> bool:
        return self.state == "running" and issubclass(Job.kinds[self.job], QueuedJob)

    @property
    def is_interactive(self) -> bool:
        return bool(Job.kinds[self.job].is_interactive)

    @property
    def spends(self) -> bool:
        return issubclass(job := Job.kinds[self.job], QueuedJob) and job.role is not None


class JobRecord(NamedTuple):
    at: datetime
    ticks_before: int
    finished: Finished


def with_proved_checks(records: list[JobRecord]) -> Iterator[JobRecord]:
    """A tick that left its check to the proof is given that run."""
    proofs = (one.finished.outcome for one in reversed(records))
    runs = {
        one.rewritten.tree if one.rewritten else one.proof.commit: one.proof.run
        for one in proofs
        if isinstance(one, Proved)
    }
    for record in records:
        tick = record.finished.outcome
        if isinstance(tick, Ticked) and tick.leaves_the_check_to_the_proof:
            run = runs.get(tick.checkpoint.tree) or runs.get(tick.checkpoint.commit)
            tick = tick.but(check=run and run.for_the_same_files(tick.checkpoint))
            yield record._replace(finished=record.finished.but(outcome=tick))
        else:
            yield record


class Reader:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.hosts = Hosts(connection)
        self.stats = JobStats(connection)

    def revision(self) -> int:
        return int(self.connection.execute(_REVISION).scalar_one())

    def versioned(self, loop_id: str, *, is_whole: bool = True) -> tuple[Loop, int]:
        """Unless it `is_whole`, it has only its latest messages."""
        document, revision = self.connection.execute(_LOOP, {"id": loop_id}).one()
        loop = Loop.model_validate_json(document)
        return with_earlier_messages(self.connection, loop) if is_whole else loop, revision

    def loop(self, loop_id: str, *, is_whole: bool = True) -> Loop:
        return self.versioned(loop_id, is_whole=is_whole)[0]

    def ids_starting_with(self, prefix: str) -> list[str]:
        """An attempt is found only by its whole id."""
        fits = loops.c.id.between(prefix, f"{prefix}zzzzzz") & IS_LISTED
        found = select(loops.c.id).where(fits | (loops.c.id == prefix)).limit(5)
        return list(self.connection.scalars(found))

    def has_heard(self, key: str) -> bool:
        return self.connection.scalar(select(heard.c.key).where(heard.c.key == key)) is not None

    def heard_by(self, key: str) -> Loop | None:
        """The loop that this message or click started or reached."""
        loop_id = self.connection.scalar(select(heard.c.loop_id).where(heard.c.key == key))
        return self.loop(loop_id) if loop_id else None

    def live(self, limit: int | None = None) -> list[Loop]:
        return newest_loops(self.connection, loops.c.state.in_(LIVE), IS_LISTED, limit=limit)

    def latest(self, limit: int | None) -> list[Loop]:
        return newest_loops(self.connection, IS_LISTED, HAD_WORK, limit=limit)

    def all_loops(self, limit: int | None = None) -> list[Loop]:
        """With the attempts of races, and the runs that had nothing to do."""
        return newest_loops(self.connection, limit=limit)

    def last_ended(self, limit: int) -> list[Loop]:
        found = select(loops.c.document).where(loops.c.state.not_in(LIVE), IS_LISTED, HAD_WORK)
        documents = self.connection.scalars(found.order_by(loops.c.revision.desc()).limit(limit))
        return [whole_loop(self.connection, document) for document in documents.all()]

    def count_by_state(self) -> dict[str, int]:
        counted = select(loops.c.state, func.count()).where(IS_LISTED).group_by(loops.c.state)
        return dict(self.connection.execute(counted).all())

    def live_spend(self) -> Decimal:
        total = select(func.sum(loops.c.live_usd)).where(loops.c.state == "running")
        return dollars(self.connection.scalar(total))

    def active(self) -> list[Active]:
        """Those that have been in their state longest come first."""
        return [Active(*row) for row in self.connection.execute(_ACTIVE)]

    def due(self, now: datetime) -> list[str]:
        return list(self.connection.scalars(_DUE, {"now": now.timestamp()}))

    def next_alarm(self) -> float | None:
        """The earliest time at which a loop is due, as a timestamp."""
        return self.connection.execute(_NEXT_ALARM).scalar()

    def waiting_for(self, hold: Hold) -> list[str]:
        return list(self.connection.scalars(_WAITING_FOR, {"reason": hold.kind}))

    def waiting_for_room(self) -> list[str]:
        return list(self.connection.scalars(_WAITING_FOR_ROOM, {"reason": "disk"}))

    def family(self, loop_id: str) -> list[str]:
        """With its attempts and children."""
        found = select(loops.c.id).where((loops.c.id == loop_id) | (loops.c.parent == loop_id))
        return list(self.connection.scalars(found))

    def ended_since(self, revision: int) -> list[str]:
        found = select(loops.c.id).where(loops.c.revision > revision, loops.c.state.not_in(LIVE))
        return list(self.connection.scalars(found))

    def holds(self, now: datetime) -> dict[str, Hold]:
        rows = self.connection.execute(_HOLDS)
        stored = {name: Hold.model_validate_json(document) for name, document in rows}
        return {name: hold for name, hold in stored.items() if not hold.until or hold.until > now}

    def jobs(self, loop_id: str, after_job: int = 0) -> list[JobRecord]:
        found = (
            select(events.c.at, events.c.ticks, events.c.document)
            .where(events.c.loop_id == loop_id, events.c.kind == "finished")
            .order_by(events.c.id)
            # Every job finishes exactly once, in order.
            .offset(after_job)
        )
        return [
            JobRecord(datetime.fromtimestamp(at, UTC), ticks, Finished.model_validate_json(event))
            for at, ticks, event in self.connection.execute(found)
        ]
