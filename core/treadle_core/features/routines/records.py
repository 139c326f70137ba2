"""What is stored of routines apart from their loops: their state, runs, and notices to channels."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from treadle_core.features.race.ratings import Rating
from treadle_core.frozen import Frozen
from .schedule import Schedule

Tripwire = Literal["failures", "silent", "reviewers", "audit", "spend", "github", "unknown"]


class Alarm(Frozen):
    wire: Tripwire
    text: str
    output: str = ""


class Offer(Frozen):
    """Work that a click would start. Its words stay here, so that none can pass for an option."""

    key: str
    title: str
    why: str
    goal: str
    project: str
    quoted: str = ""
    ship: bool = False
    # A loop to go on from, in place of a new one.
    fork_of: str | None = None


class RoutineRun(Frozen):
    slot: AwareDatetime
    at: AwareDatetime
    # `waived` has a good reason, `missed` is behind its last loop, `deferred` is tried again.
    result: Literal["started", "posted", "idle", "waived", "missed", "deferred", "failed"]
    detail: str = ""
    loops: tuple[str, ...] = ()


class RoutineState(Frozen):
    name: str
    # These two are from the last time that its file could be read.
    schedule: Schedule | None = None
    channel: str | None = None
    # Slots up to here have been dealt with.
    cursor: AwareDatetime
    # Since when all of its slots have been missed or deferred.
    owed_since: AwareDatetime | None = None
    # Tripwires look no further back, so that a resume is a fresh start.
    resumed_at: AwareDatetime | None = None
    paused_by: str | None = None
    # Those that have been posted, and have not cleared.
    alarms: tuple[Alarm, ...] = ()
    # What was wrong with its file when the channel was last told.
    problem: str | None = None
    offers: tuple[Offer, ...] = ()

    def due(self, now: datetime) -> datetime | None:
        """The first slot that has come and has not been dealt with."""
        slot = self.schedule.after(self.cursor) if self.schedule and not self.paused_by else None
        return slot if slot and slot <= now else None


class Day(Frozen):
    day: date
    spent: Decimal
    unpriced: int


class WaitingLoop(Frozen):
    id: str
    reason: str
    goal: str
    since: AwareDatetime


class Learned(Frozen):
    id: str
    stage: str
    text: str


class ReportedAlarm(Frozen):
    # None for the loops that people started.
    routine: str | None
    text: str
    is_paused: bool = False


class Digest(Frozen):
    kind: Literal["digest"] = "digest"
    days: tuple[Day, ...]
    timezone: str
    endings: dict[str, int]
    proved: int
    idle_runs: int
    false_claims: int
    verdicts: dict[str, int]
    learned: tuple[Learned, ...]
    waiting: tuple[WaitingLoop, ...]
    ratings: tuple[Rating, ...]
    concerns: tuple[ReportedAlarm, ...]

    @property
    def spent(self) -> Decimal:
        """Only a floor, if any work was unpriced."""
        return sum((day.spent for day in self.days), Decimal(0))

    @property
    def unpriced(self) -> int:
        return sum(day.unpriced for day in self.days)

    @property
    def cost_per_result(self) -> Decimal | None:
        return self.spent / self.proved if self.proved and not self.unpriced else None


class Tripped(Frozen):
    kind: Literal["tripped"] = "tripped"
    routine: str | None
    alarm: Alarm
    has_paused: bool
    remedy: Offer | None = None


class UnreadableRoutine(Frozen):
    kind: Literal["unreadable"] = "unreadable"
    routine: str
    problem: str


class Offered(Frozen):
    kind: Literal["offered"] = "offered"
    routine: str
    offers: tuple[Offer, ...]


NoticeContent = Annotated[
    Digest | Tripped | UnreadableRoutine | Offered, Field(discriminator="kind")
]


class ChannelNotice(Frozen):
    """A post that belongs to no single loop."""

    # None for the first operator's DM.
    channel: str | None
    news: NoticeContent
    # As for a loop's post: these let a sender find out what a lost answer would have said.
    message: str | None = None
    tried_at: AwareDatetime | None = None
    upload: str | None = None
