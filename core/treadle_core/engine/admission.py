"""Decides which queued loops may run now, which must wait, and which have waited enough."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Protocol

from treadle_core.config.schema import Config
from treadle_core.loop.duties import Duty, midnight
from treadle_core.loop.events import Admitted, Held, Released, Reminded
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Choose, Critique, Hold, Reflect, Review
from treadle_core.store.reader import Active, Reader
from treadle_core.store.writer import Writer
from treadle_core.units import usd

if TYPE_CHECKING:
    from treadle_core.engine.engine import Engine

HALT = "halt"


def account_of(loop: Loop) -> str:
    return f"agent:{agent_at_work(loop)}"


def agent_at_work(loop: Loop) -> str:
    is_judging = isinstance(loop.next_job, Review | Critique | Choose | Reflect)
    return (loop.spec.reviewer if is_judging else None) or loop.spec.agent


def left_to(duty: Duty, store: Reader, now: datetime) -> Decimal:
    """Of its routine's budget for the day."""
    return duty.daily_cost - store.tallies.spent_on(duty.routine, now, duty.timezone)


def release_all(store: Writer, reason: str) -> list[Loop]:
    return [store.apply(loop_id, Released()) for loop_id in store.waiting_for(reason)]


class Host(Protocol):
    """The machine on whose behalf loops are admitted."""

    def attends(self, row: Active) -> bool:
        """A loop that nobody drives takes no slot and no place in the queue."""

    def take(self, row: Active, running: Sequence[Active]) -> Active | None:
        """The row as it will run here. None if there is no slot for it."""


class Doorman:
    """Admits time after time, and lets loops go on when the daily limit has been changed."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._daily_cost: Decimal | None = None

    @property
    def has_a_new_limit(self) -> bool:
        return self._daily_cost != self._engine.settings.last_good().config.limits.daily_cost

    def admit(self, store: Writer, host: Host) -> None:
        config = self._engine.settings.last_good().config
        if self.has_a_new_limit:
            self._daily_cost = config.limits.daily_cost
            release_all(store, "budget")
        Admission(store, config, self._engine.spent_today(store), host).admit()


@dataclass(frozen=True)
class Admission:
    store: Writer
    config: Config
    spent_today: Decimal
    host: Host

    def admit(self) -> None:
        """First come, first served. A loop queues again after each job, so all get their turn."""
        holds = self.store.holds(self.store.now)
        for loop_id in self.store.due(self.store.now):
            self.store.apply(
                loop_id, Released() if self.store.loop(loop_id).wakes_at else Reminded()
            )
        if HALT not in holds:
            release_all(self.store, "halted")
        active = [row for row in self.store.active() if self.host.attends(row)]
        running = [row for row in active if row.takes_a_slot]
        for row in (row for row in active if row.state == "queued"):
            if hold := self._hold_on(row, holds):
                self.store.apply(row.id, Held(hold=hold))
            elif self._has_room(row, running) and (taken := self.host.take(row, running)):
                self.store.apply(row.id, Admitted())
                running.append(taken)

    def _hold_on(self, row: Active, holds: dict[str, Hold]) -> Hold | None:
        if HALT in holds or not row.spends:
            return holds.get(HALT)
        if self._left_today <= 0 or row.expected_usd > self._left_today:
            limit = usd(self.config.limits.daily_cost)
            fits_a_day = row.expected_usd <= self.config.limits.daily_cost
            until = midnight(self.store.now, "UTC", 1) if fits_a_day else None
            return Hold(kind="budget", until=until, detail=limit)
        if row.routine and (hold := self._routines_hold(row)):
            return hold
        return holds.get(account_of(self.store.loop(row.id))) if holds else None

    def _routines_hold(self, row: Active) -> Hold | None:
        duty = self.store.loop(row.id).spec.duty
        assert duty
        left = left_to(duty, self.store, self.store.now)
        if left > 0 and (row.expected_usd <= left or left == duty.daily_cost):
            return None
        limit = f"{usd(duty.daily_cost)} for the routine {duty.routine}"
        return Hold(kind="budget", until=midnight(self.store.now, duty.timezone, 1), detail=limit)

    def _has_room(self, row: Active, running: list[Active]) -> bool:
        if row.routine and not self._suits_its_routine(row, running):
            return False
        project = self.config.projects.get(row.project or "")
        in_project = Counter(other.project for other in running)[row.project]
        if project and project.max_running and in_project >= project.max_running:
            return False
        # Agents that report afterwards cannot be cut off, so their likely cost is set aside.
        promised = sum(other.expected_usd for other in (*running, row) if other.spends)
        return not row.spends or promised <= self._left_today

    def _suits_its_routine(self, row: Active, running: list[Active]) -> bool:
        """It never overlaps itself, even when a pull request wakes one of its earlier loops."""
        beside = [other for other in running if other.routine == row.routine]
        if not beside or any(other.root != row.root for other in beside):
            return not beside
        duty = self.store.loop(row.id).spec.duty
        assert duty
        promised = sum(other.expected_usd for other in (*beside, row) if other.spends)
        return promised <= left_to(duty, self.store, self.store.now)

    @property
    def _left_today(self) -> float:
        return float(self.config.limits.daily_cost - self.spent_today)
