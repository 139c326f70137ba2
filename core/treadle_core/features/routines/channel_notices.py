"""Posts to a channel that belong to no single loop: digests, alarms and offers."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from treadle_core.features.race.ratings import Rating
from treadle_core.features.routines.routine_state import Alarm, Offer
from treadle_core.frozen import Frozen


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
    # None for the first operator's DM.
    channel: str | None
    news: NoticeContent
    # As for a loop's post: these let a sender find out what a lost answer would have said.
    message: str | None = None
    tried_at: AwareDatetime | None = None
    upload: str | None = None
