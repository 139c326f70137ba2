"""What a job's end adds to the fleet's figures."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Literal, NamedTuple

from treadle_core.loop.events import Charged, Event, Finished
from treadle_core.loop.model import Loop
from treadle_core.loop.outcomes import Reviewed

Kind = Literal[
    "spend",
    "unpriced",
    "false_claim",
    "accept",
    "revise",
    "reject",
    "no_verdict",
    "passed_review",
    "failed_review",
]

VERDICTS: tuple[Kind, ...] = ("accept", "revise", "reject")


class Fact(NamedTuple):
    kind: Kind
    usd: Decimal = Decimal(0)


def facts_of(before: Loop, event: Event, after: Loop) -> Iterator[Fact]:
    if isinstance(event, Charged):
        yield Fact("spend", event.usd)
    if not isinstance(event, Finished):
        return
    if event.cost:
        yield Fact("spend", event.cost.usd)
    elif event.is_unpriced:
        yield Fact("unpriced")
    if after.streaks.false_claims > before.streaks.false_claims:
        yield Fact("false_claim")
    if isinstance(review := event.outcome, Reviewed):
        yield Fact(review.verdict.decision if review.verdict else "no_verdict")
        # Several reviewers may read one change, and the last of them settles it.
        if review.verdict and before.round:
            settled = before.round.but(verdicts=(*before.round.verdicts, review.verdict)).decision
            if settled:
                yield Fact("passed_review" if settled == "accept" else "failed_review")
