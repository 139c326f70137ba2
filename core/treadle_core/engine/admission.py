"""Decides which queued loops may run now, which must wait, and which have waited enough."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Protocol

from treadle_core.config.schema import Config
from treadle_core.disk_space import is_nearly_full
from treadle_core.loop.events import Admitted, Held, Released, Reminded
from treadle_core.loop.states import BudgetHold, HaltHold, Hold
from treadle_core.loop.transitions import full_disk
from treadle_core.store.reader import Active
from treadle_core.store.writer import Writer
from treadle_core.units import midnight, usd
from .engine import Engine
from .holds import HALT, account_of, release_all


class Machine(Protocol):
    """The machine on whose behalf loops are admitted."""

    @property
    def is_the_only_one(self) -> bool:
        """If not, what it has no room for is left to the others."""

    def attends(self, row: Active) -> bool:
        """A loop that nobody drives takes no slot and no place in the queue."""

    def take(self, row: Active, running: Sequence[Active]) -> Active | None:
        """The row as it will run here. None if there is no slot for it."""


class Admission:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._daily_cost: Decimal | None = None

    @property
    def has_a_new_limit(self) -> bool:
        return self._daily_cost != self._config.limits.daily_cost

    def admit(self, store: Writer, machine: Machine) -> None:
        """First come, first served. A loop queues again after each job, so all get their turn."""
        self._engine.catch_up(store)
        lacks_room = is_nearly_full(self._engine.home.path, margin=2)
        for loop_id in () if lacks_room else store.waiting_for_room():
            store.apply(loop_id, Released())
        limit, holds = self._config.limits.daily_cost, store.holds(store.now)
        if limit != self._daily_cost:
            self._daily_cost = limit
            release_all(store, BudgetHold())
        left_today = float(limit - self._engine.spent_today(store))
        for loop_id in store.due(store.now):
            store.apply(loop_id, Released() if store.loop(loop_id).wakes_at else Reminded())
        if HALT not in holds:
            release_all(store, HaltHold())
        active = [row for row in store.active() if machine.attends(row)]
        running = [row for row in active if row.takes_a_slot]
        for row in (row for row in active if row.state == "queued"):
            if hold := self._hold_on(store, row, holds, left_today):
                store.apply(row.id, Held(hold=hold))
            elif lacks_room:
                if machine.is_the_only_one:
                    store.apply(row.id, Held(hold=full_disk(store.now)))
            elif self._has_room(store, row, running, left_today) and (
                taken := machine.take(row, _its_like(row, running))
            ):
                store.apply(row.id, Admitted())
                running.append(taken)

    def _hold_on(
        self, store: Writer, row: Active, holds: dict[str, Hold], left: float
    ) -> Hold | None:
        if HALT in holds or not row.spends:
            return holds.get(HALT)
        if left <= 0 or row.expected_usd > left:
            limit = self._config.limits.daily_cost
            until = midnight(store.now, "UTC", 1) if row.expected_usd <= limit else None
            return BudgetHold(until=until, detail=usd(limit))
        for service in self._engine.services:
            if hold := service.hold(store, row):
                return hold
        return holds.get(account_of(store.loop(row.id))) if holds else None

    def _has_room(self, store: Writer, row: Active, running: list[Active], left: float) -> bool:
        project = self._config.projects.get(row.project or "")
        in_project = sum(other.project == row.project for other in _its_like(row, running))
        if project and project.max_running and in_project >= project.max_running:
            return False
        # Agents that report afterwards cannot be cut off, so their likely cost is set aside.
        promised = sum(other.expected_usd for other in (*running, row) if other.spends)
        return (not row.spends or promised <= left) and all(
            service.has_room(store, row, running) for service in self._engine.services
        )

    @property
    def _config(self) -> Config:
        return self._engine.settings.last_good().config


def _its_like(row: Active, running: list[Active]) -> list[Active]:
    """Questions have slots of their own, so that none waits for a tick to end."""
    return [other for other in running if other.is_interactive == row.is_interactive]
