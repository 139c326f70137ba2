"""How one budget is shared among attempts that spend at the same time.

Each attempt has a share as its own limit, so job processes need not agree on anything. What an
attempt leaves goes to those that have run out, and what it overspends comes from the rest.
"""

from collections.abc import Sequence
from decimal import Decimal

from treadle_core.features.metric.state import progress_of
from treadle_core.loop.budget import SMALLEST_LOAN
from treadle_core.loop.model import Loop
from treadle_core.loop.states import BudgetHold, Done, Exhausted
from .state import AttemptBudgetChanged, plan_of, standings_of

# Kept back in a ranked race, for choosing between equals and for reviewing the winner.
_FOR_JUDGING = Decimal("0.1")
# Shares are thirds and sevenths, whose sum can miss the whole in the last digit.
_CRUMB = Decimal("1e-9")


def left_for_attempts(race: Loop) -> Decimal:
    kept_back = race.budget.max_cost * _FOR_JUDGING if plan_of(race).is_ranked else 0
    return race.budget.left - kept_back


def left_this_round(race: Loop, attempts: Sequence[Loop]) -> Decimal:
    """What this round's `attempts` may still spend. The rounds to come get equal parts."""
    plan, spent = plan_of(race), sum(attempt.budget.spent for attempt in attempts)
    to_share = left_for_attempts(race) + spent
    part = to_share / (plan.rounds - standings_of(race).round + 1)
    # A round that could pay for nothing would only leave its part to the next.
    one_tick = max((_need(attempt) for attempt in attempts), default=Decimal(0))
    return max(part, min(one_tick, to_share)) - spent


def next_payment(race: Loop, attempts: Sequence[Loop]) -> tuple[str, AttemptBudgetChanged] | None:
    holders = [one for one in attempts if not (one.has_ended or lacks_money(one))]
    free = left_this_round(race, attempts) - sum(
        one.budget.left for one in holders if one.budget.left > 0
    )
    if free < -_CRUMB and (richest := max(holders, key=_left, default=None)) and _left(richest) > 0:
        return richest.id, AttemptBudgetChanged(
            max_cost=richest.budget.max_cost - min(-free, _left(richest))
        )
    short = sorted(filter(lacks_money, attempts), key=lambda one: one.budget.spent)
    if not (payable := [one for one in short if _need(one) <= free]):
        return None
    first = payable[0]
    limit = first.budget.spent + max(_need(first), free / len(payable))
    return first.id, AttemptBudgetChanged(max_cost=limit, is_paused=race.will_pause)


def lacks_money(attempt: Loop) -> bool:
    """Whether only money keeps it from going on."""
    budget, progress = attempt.budget, progress_of(attempt)
    if attempt.hold == BudgetHold():
        return True
    if budget.ticks >= budget.max_ticks:
        return False
    if progress and isinstance(attempt.state, Done):
        return budget.limit_hit == "cost" and not progress.metric.is_met_by(progress.best)
    return attempt.state == Exhausted(limit="cost")


def _left(attempt: Loop) -> Decimal:
    return attempt.budget.left


def _need(attempt: Loop) -> Decimal:
    budget = attempt.budget
    return max(SMALLEST_LOAN, budget.expected_of_review if attempt.hold else budget.expected)
