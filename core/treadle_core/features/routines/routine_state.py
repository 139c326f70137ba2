"""What is stored of a routine between runs: its place in the schedule, alarms and offers."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime

from treadle_core.features.routines.routine import Schedule
from treadle_core.frozen import Frozen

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
