"""Records a job's stage and spend, so that both survive a crash."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from decimal import Decimal

from treadle_core.config.home import Home
from treadle_core.loop.budget import Cost
from treadle_core.loop.outcomes import OutOfMoney
from treadle_core.loop.states import Stage
from treadle_core.masking import Masker
from treadle_core.sandbox.transcript import Transcript
from .daily_spend import DailySpend
from .folder import JobFolder
from .job_input import JobInput

_LOOK_EVERY_S = 0.01


class Journal:
    """It is also the account to which the agent's spend is charged."""

    def __init__(self, folder: JobFolder, job_input: JobInput, mask: Masker) -> None:
        self._folder = folder
        self._input = job_input
        self._mask = mask
        self._daily_spend = DailySpend(Home(job_input.home).spend)
        self._entry = folder.last_entry()
        # What this job has set aside for other loops.
        self.lent = Decimal(0)

    @property
    def stage(self) -> Stage:
        return self._entry.stage

    @property
    def agent_began(self) -> bool:
        return self._entry.agent_began

    @property
    def cost(self) -> Cost | None:
        return self._entry.cost

    def begin(self, stage: Stage) -> Transcript:
        self._note(stage=stage, agent_began=self.agent_began or stage == "agent")
        return Transcript(self._folder.log(stage), self._mask)

    def charge(self, usd: Decimal, *, metered: bool) -> None:
        self._entry = self._entry.but(cost=Cost(usd=self._spent + usd, metered=metered))
        self._folder.append(self._entry, durably=bool(usd))
        if usd:
            self._daily_spend.add(usd)

    @asynccontextmanager
    async def reserving(self, estimate: Callable[[], Decimal]) -> AsyncIterator[None]:
        """On a worker, a request waits until the store knows what to charge if the worker dies."""
        if not self._folder.lease.exists():
            yield
            return
        usd, number = estimate(), self._entry.requests + 1
        self._note(requests=number, in_flight=self._entry.in_flight + usd)
        try:
            while self._folder.acknowledged < number:
                await asyncio.sleep(_LOOK_EVERY_S)
            yield
        finally:
            self._note(in_flight=self._entry.in_flight - usd)

    def charge_what_was_in_flight(self) -> None:
        """For a process that died before the replies came."""
        if usd := self._entry.in_flight:
            self._entry = self._entry.but(in_flight=Decimal(0))
            self.charge(usd, metered=True)

    def _note(self, **changes: object) -> None:
        self._entry = self._entry.but(**changes)
        self._folder.append(self._entry)

    @property
    def left(self) -> Decimal:
        loop, ceiling = self._input.loop, self._input.ceiling
        assert loop.next_job
        left = loop.budget.left if ceiling is None else min(loop.budget.left, ceiling)
        return loop.next_job.allowance(left) - self._spent - self.lent

    def refusal(self) -> OutOfMoney | None:
        if self.left <= 0:
            return OutOfMoney(daily=False)
        return (
            OutOfMoney(daily=True) if self._daily_spend.total() >= self._input.daily_cost else None
        )

    @property
    def _spent(self) -> Decimal:
        return self.cost.usd if self.cost else Decimal(0)
