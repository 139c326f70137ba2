"""Where a loop's review stands, with the jobs of reviewers and critics."""

from decimal import Decimal
from typing import Literal, Self

from pydantic import Field

from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.outcomes import AgentEnd, Outcome
from treadle_core.loop.spec import Heir, SpecPart
from treadle_core.loop.states import GateJob, QueuedJob, Reason
from treadle_core.loop.traits import Traits
from .levels import MinReviewLevel, ReviewLevel, review_level, risk_of
from .verdicts import ATTEMPTS_PER_REVIEWER, Advice, Round, Verdict

LAST_ROUND = 5
# So that a critic cannot use up the money for the tick that it advises.
_CRITICS_SHARE = Decimal("0.25")


class ReviewSpec(SpecPart):
    critique_every: int | None = None
    min_level: MinReviewLevel = Field("none", alias="review")
    second_reader: bool = False

    def left_to(self, heir: Heir) -> Self:
        gates = heir.gates_of[ReviewSpec] if heir.gates_of else ReviewSpec()
        return self.but(min_level=gates.min_level, second_reader=gates.second_reader)


class ReviewState(LoopPart):
    advice: Advice | None = None
    last_round: Round | None = Field(None, alias="round")

    def traits(self, loop: Loop, so_far: Traits) -> Traits:
        decision = review.decision if (review := present_round(loop)) else None
        is_sent_back = so_far.is_sent_back or decision == "revise"
        return so_far._replace(is_sent_back=is_sent_back, is_accepted=decision == "accept")

    def adopting(self, other: Self) -> Self:
        return self.but(last_round=other.last_round)


def present_round(loop: Loop) -> Round | None:
    review = loop[ReviewState].last_round
    return review if review and loop.checkpoint and review.commit == loop.commit else None


def was_accepted_by_reviewers(loop: Loop) -> bool:
    review = present_round(loop)
    return review is not None and review.decision == "accept" and not review.overruled


def level_of(loop: Loop) -> ReviewLevel:
    spec = loop.spec[ReviewSpec]
    return review_level(risk_of(loop), spec.min_level, second_reader=spec.second_reader)


def why_unreviewed(loop: Loop) -> Literal["no_verdict", "no_money"] | None:
    """Why the present commit goes without its second reader. None if it has or needs one."""
    review, level, budget = present_round(loop), level_of(loop), loop.budget
    if level.is_required or not (level.reviewers and loop.has_a_change):
        return None
    if review and (review.decision or review.has_an_objection):
        return None
    if review and len(review.troubles) >= ATTEMPTS_PER_REVIEWER:
        return "no_verdict"
    # An agent that reports its cost afterwards cannot be cut off at the limit.
    fits = budget.affords_a_review and (budget.expected_of_review or budget.expected) <= budget.left
    return None if fits and not (review and review.is_unpaid) else "no_money"


def with_round(loop: Loop, review: Round | None) -> Loop:
    return loop.having(loop[ReviewState].but(last_round=review))


class Review(GateJob):
    kind: Literal["review"] = "review"
    role = "reviewer"


class Critique(QueuedJob):
    kind: Literal["critique"] = "critique"
    role = "critic"
    needs_a_tick = True

    def allowance(self, left: Decimal) -> Decimal:
        return left * _CRITICS_SHARE


class ReviewBlocked(Reason):
    """The reviewers did not accept, and only an operator can clear that."""

    kind: Literal["review"] = "review"
    why: Literal["rejected", "rounds", "no_verdict"]
    is_always_posted = True

    @property
    def can_be_resumed(self) -> bool:
        return self.why == "no_verdict"


class Reviewed(Outcome):
    kind: Literal["reviewed"] = "reviewed"
    ran_an_agent = True
    end: AgentEnd
    verdict: Verdict | None = None
    # Why there is no verdict.
    trouble: str = ""
    # It wanted changes, and did not say which.
    objects: bool = False


class Advised(Outcome):
    kind: Literal["advised"] = "advised"
    ran_an_agent = True
    end: AgentEnd
    advice: Advice
