"""Holds a routine's loops to its daily budget, and keeps them from overlapping."""

from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from treadle_core.config.settings import Settings
from treadle_core.engine.engine import Engine
from treadle_core.engine.hooks import Service
from treadle_core.forges.target import forge_of
from treadle_core.loop.model import Loop
from treadle_core.loop.states import BudgetHold, Hold, Prepare
from treadle_core.store.reader import Active, Reader
from treadle_core.store.writer import Writer
from treadle_core.units import midnight, usd
from .state import RoutineLink, link_of, subject_of

if TYPE_CHECKING:
    from treadle_core.jobs.job_input import JobInput


class RoutineService(Service):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def columns(self, loop: Loop) -> dict[str, object]:
        link, subject = link_of(loop), subject_of(loop)
        return {"routine": link and link.routine, "subject": subject and subject.key}

    def add_to_input(self, store: Reader, job_input: "JobInput", settings: Settings) -> "JobInput":
        if (link := link_of(loop := job_input.loop)) is None:
            return job_input
        if link.only_if_red or loop.traits.only_inspects:
            job_input = job_input.but(purpose="fresh")
        is_fetching = loop.traits.only_inspects and isinstance(loop.next_job, Prepare)
        if is_fetching and link.subject and link.subject.target:
            job_input = job_input.but(forge=forge_of(settings))
        return job_input.but(ceiling=_left_today(link, store, self._engine.store.clock()))

    def hold(self, store: Writer, row: Active) -> Hold | None:
        if not (row.routine and (link := link_of(store.loop(row.id)))):
            return None
        left = _left_today(link, store, store.now)
        if left > 0 and (row.expected_usd <= left or left == link.daily_cost):
            return None
        limit = f"{usd(link.daily_cost)} for the routine {link.routine}"
        return BudgetHold(until=midnight(store.now, link.timezone, 1), detail=limit)

    def has_room(self, store: Writer, row: Active, running: Sequence[Active]) -> bool:
        """Not even when a pull request wakes one of its earlier loops."""
        beside = [other for other in running if row.routine and other.routine == row.routine]
        if not beside or any(other.root != row.root for other in beside):
            return not beside
        link = link_of(store.loop(row.id))
        assert link
        promised = sum(other.expected_usd for other in (*beside, row) if other.spends)
        return promised <= _left_today(link, store, store.now)


def _left_today(link: RoutineLink, store: Reader, now: datetime) -> Decimal:
    return link.daily_cost - store.stats.spent_on(link.routine, now, link.timezone)
