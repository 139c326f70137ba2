"""A tick process's running record of its stage and its spend."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from decimal import Decimal

from treadle_core.config.home import Home
from treadle_core.loop.budget import Cost
from treadle_core.loop.outcomes import OutOfMoney
from treadle_core.loop.reflection import MOST_TO_SPEND
from treadle_core.loop.states import Critique, Reflect, Stage
from treadle_core.masking import Masker
from treadle_core.sandbox.transcript import Transcript
from treadle_core.tick.daily_spend import DailySpend
from treadle_core.tick.folder import JobFolder
from treadle_core.tick.order import Order

# So that a critic cannot use up the money for the tick that it advises.
_CRITICS_SHARE = Decimal("0.25")
_LOOK_EVERY_S = 0.01


class Journal:
    """Also the agent's purse."""

    def __init__(self, folder: JobFolder, order: Order, mask: Masker) -> None:
        self._folder = folder
        self._order = order
        self._mask = mask
        self._daily_spend = DailySpend(Home(order.home).spend)
        self._entry = folder.last_entry()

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
    async def pledging(self, estimate: Callable[[], Decimal]) -> AsyncIterator[None]:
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
        lent = sum(request.max_cost for request in self._folder.child_requests())
        return self._allowance - self._spent - lent

    @property
    def _allowance(self) -> Decimal:
        left, ceiling = self._order.loop.budget.left, self._order.ceiling
        left = left if ceiling is None else min(left, ceiling)
        match self._order.loop.next_job:
            case Critique():
                return left * _CRITICS_SHARE
            case Reflect():
                return min(left, MOST_TO_SPEND)
            case _:
                return left

    def refusal(self) -> OutOfMoney | None:
        if self.left <= 0:
            return OutOfMoney(daily=False)
        return (
            OutOfMoney(daily=True) if self._daily_spend.total() >= self._order.daily_cost else None
        )

    @property
    def _spent(self) -> Decimal:
        return self.cost.usd if self.cost else Decimal(0)
