"""Records a job's stage and spend, so that both survive a crash."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from decimal import Decimal

from treadle_core.agents.protocol import Estimate, Reservation
from treadle_core.config.home import Home
from treadle_core.loop.budget import Cost
from treadle_core.loop.outcomes import OutOfMoney
from treadle_core.loop.states import Stage
from treadle_core.masking import Masker
from treadle_core.sandbox.transcript import Transcript
from .daily_spend import DailySpend
from .folder import JobFolder
from .job_input import JobInput
from .reservations import Held, SharedReservations, output_allowance

_LOOK_EVERY_S = 0.01
_WAIT_TO_LEND_S = 5


class Journal:
    """It is also the account to which the agent's spend is charged."""

    def __init__(self, folder: JobFolder, job_input: JobInput, mask: Masker) -> None:
        self._folder = folder
        self._input = job_input
        self._mask = mask
        self._daily_spend = DailySpend(Home(job_input.home).spend)
        self._reservations = SharedReservations(Home(job_input.home).locks / "in-flight")
        self._held: list[Held] = []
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

    def charge(self, usd: Decimal, *, metered: bool, guessed_for: str | None = None) -> None:
        guessed = {*(self.cost.guessed_for if self.cost else ()), *filter(None, [guessed_for])}
        cost = (self.cost or Cost(usd=usd, metered=metered)).but(
            usd=self._spent + usd, metered=metered, guessed_for=(*sorted(guessed),)
        )
        if cost != self.cost:
            self._entry = self._entry.but(cost=cost)
            self._folder.append(self._entry, durably=bool(usd))
        if usd:
            self._daily_spend.add(usd)

    @asynccontextmanager
    async def reserving(self, cost: Estimate) -> AsyncIterator[Reservation | OutOfMoney]:
        while (answer := self._reserve(cost)) is None:
            await asyncio.sleep(_LOOK_EVERY_S)
        if isinstance(answer, OutOfMoney):
            yield answer
            return
        try:
            likely = cost.likely_input + min(cost.likely_output, answer.for_output)
            async with self._announcing(likely):
                yield answer
        finally:
            self._held.remove(answer.held)
            answer.held.release()

    def _reserve(self, estimate: Estimate) -> "_Reservation | OutOfMoney | None":
        """None while the requests in flight leave too little."""
        with self._reservations.locked():
            # In this order, what another job charges meanwhile is counted twice and never missed.
            held, own = self._reservations.total(), self._held_usd
            today = self._input.daily_cost - self._daily_spend.total()
            left, free = min(self.left, today), min(self.left - own, today - held)
            if left <= 0:
                # What those have been charged so far is only an estimate.
                return None if free < left else OutOfMoney(daily=self.left > 0)
            if self._input.shares_a_limit and (needed := 2 * estimate.likely_input) > self.left:
                self._note(cost=self.cost and self.cost.but(needed=needed))
                return OutOfMoney(daily=False)
            if (for_output := output_allowance(estimate, left, free)) is None:
                return None
            self._held.append(self._reservations.add(estimate.most_input + for_output))
        return _Reservation(self, self._held[-1], for_output)

    @asynccontextmanager
    async def _announcing(self, usd: Decimal) -> AsyncIterator[None]:
        """On a worker, a request waits until the store knows what to charge if the worker dies."""
        if not self._folder.lease.exists():
            yield
            return
        number = self._entry.requests + 1
        self._note(requests=number, in_flight=self._entry.in_flight + usd)
        try:
            while self._folder.acknowledged < number:
                await asyncio.sleep(_LOOK_EVERY_S)
            yield
        finally:
            self._note(in_flight=self._entry.in_flight - usd)

    def left_to_lend(self, wanted: Decimal) -> Decimal:
        """The reply that asks for a loan is itself in flight, so that is given a moment to end."""
        until = time.monotonic() + _WAIT_TO_LEND_S
        while self.left - self._held_usd <= wanted < self.left and time.monotonic() < until:
            time.sleep(_LOOK_EVERY_S)
        return self.left - self._held_usd

    @property
    def _held_usd(self) -> Decimal:
        return sum((held.usd for held in self._held), Decimal(0))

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


class _Reservation:
    def __init__(self, journal: Journal, held: Held, for_output: Decimal) -> None:
        self._journal = journal
        self.held = held
        self.for_output = for_output

    def charge(self, usd: Decimal, *, guessed_for: str | None, to_come: Decimal | None) -> None:
        rest = max(Decimal(0), self.held.usd - usd) if to_come is None else to_come
        # The sum of the two must never be too low, not even for a moment.
        self.held.set(max(rest, self.held.usd))
        self._journal.charge(usd, metered=True, guessed_for=guessed_for)
        self.held.set(rest)
