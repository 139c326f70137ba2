"""Decides which queued loops may run now, which must wait, and which have waited enough."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from treadle_core.config.schema import Config
from treadle_core.loop.duties import Duty, midnight
from treadle_core.loop.events import Admitted, Held, Released, Reminded
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Choose, Critique, Hold, Reflect, Review
from treadle_core.store.reader import Active, Reader
from treadle_core.store.writer import Writer
from treadle_core.tick.tally import next_day
from treadle_core.units import usd

HALT = "halt"


def account_of(loop: Loop) -> str:
    return f"agent:{agent_at_work(loop)}"


def agent_at_work(loop: Loop) -> str:
    is_judging = isinstance(loop.next_job, Review | Critique | Choose | Reflect)
    return (loop.spec.reviewer if is_judging else None) or loop.spec.agent


def left_to(duty: Duty, store: Reader, now: datetime) -> Decimal:
    """Of its routine's budget for the day."""
    return duty.daily_cost - store.tallies.spent(duty.routine, midnight(now, duty.timezone))


def release_all(store: Writer, reason: str) -> list[Loop]:
    return [store.apply(loop_id, Released()) for loop_id in store.waiting_for(reason)]


@dataclass(frozen=True)
class Admission:
    store: Writer
    config: Config
    spent_today: Decimal
    # A loop that nobody drives takes no slot and no place in the queue.
    is_attended: Callable[[str], bool]

    def admit(self) -> None:
        """First come, first served. A loop queues again after each job, so all get their turn."""
        holds = self.store.holds(self.store.now)
        for loop_id in self.store.due(self.store.now):
            self.store.apply(
                loop_id, Released() if self.store.loop(loop_id).wakes_at else Reminded()
            )
        if HALT not in holds:
            release_all(self.store, "halted")
        active = [
            row
            for row in self.store.active()
            if self.is_attended(row.root) or self.is_attended(row.id)
        ]
        running = [row for row in active if row.takes_a_slot]
        for row in (row for row in active if row.state == "queued"):
            if hold := self._hold_on(row, holds):
                self.store.apply(row.id, Held(hold=hold))
            elif self._has_room(row, running):
                self.store.apply(row.id, Admitted())
                running.append(row)

    def _hold_on(self, row: Active, holds: dict[str, Hold]) -> Hold | None:
        if HALT in holds or not row.spends:
            return holds.get(HALT)
        if self._left_today <= 0 or row.expected_usd > self._left_today:
            limit = usd(self.config.limits.daily_cost)
            fits_a_day = row.expected_usd <= self.config.limits.daily_cost
            until = next_day(self.store.now) if fits_a_day else None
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
        if len(running) >= self.config.limits.max_running:
            return False
        # A routine never overlaps itself, even when a pull request wakes one of its earlier loops.
        if row.routine and any(o.routine == row.routine and o.root != row.root for o in running):
            return False
        project = self.config.projects.get(row.project or "")
        in_project = Counter(other.project for other in running)[row.project]
        if project and project.max_running and in_project >= project.max_running:
            return False
        # Agents that report afterwards cannot be cut off, so their likely cost is set aside.
        promised = sum(other.expected_usd for other in (*running, row) if other.spends)
        return not row.spends or promised <= self._left_today

    @property
    def _left_today(self) -> float:
        return float(self.config.limits.daily_cost - self.spent_today)
