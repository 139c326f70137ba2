"""A loop's limits on ticks and money, and what it has used."""

from decimal import Decimal
from typing import Literal

from treadle_core.frozen import Frozen

Limit = Literal["ticks", "cost"]

SMALLEST_LOAN = Decimal("0.05")


class Cost(Frozen):
    usd: Decimal
    # Metered spend is cut off at the limit. Spend that is reported afterwards cannot be.
    metered: bool
    # The models that have no known price.
    guessed_for: tuple[str, ...] = ()
    # What would have had to be left for the request that was refused.
    needed: Decimal = Decimal(0)


class Budget(Frozen):
    max_ticks: int
    max_cost: Decimal
    ticks: int = 0
    spent: Decimal = Decimal(0)
    # Whether the agent has ever run without saying what it cost.
    has_gaps: bool = False
    # What the next tick is likely to cost, for an agent that reports only afterwards.
    expected: Decimal = Decimal(0)
    expected_of_review: Decimal = Decimal(0)
    # Set aside for child loops that have not ended.
    lent: Decimal = Decimal(0)
    guessed_for: tuple[str, ...] = ()
    # The configuration's, when it last came to rest. They only shape what a button offers.
    ceiling_of_ticks: int | None = None
    ceiling_of_cost: Decimal | None = None

    @property
    def left(self) -> Decimal:
        return self.max_cost - self.spent - self.lent

    @property
    def limit_hit(self) -> Limit | None:
        if self.left <= 0:
            return "cost"
        if self.ticks >= self.max_ticks:
            return "ticks"
        return "cost" if self.expected > self.left else None

    @property
    def affords_a_review(self) -> bool:
        return self.left > 0 and self.expected_of_review <= self.left

    def charged(self, cost: Cost | None, *, for_a_tick: bool) -> "Budget":
        if cost is None:
            return self
        expectation = "expected" if for_a_tick else "expected_of_review"
        next_time = {expectation: cost.needed if cost.metered else cost.usd}
        guessed_for = tuple(dict.fromkeys((*self.guessed_for, *cost.guessed_for)))
        return self.but(spent=self.spent + cost.usd, guessed_for=guessed_for, **next_time)
