"""The reviewers' gate, and when a critic is asked."""

from collections.abc import Iterator
from datetime import datetime

from treadle_core.loop.events import Approve, Event, Held, Reject, Resume
from treadle_core.loop.evidence import Checkpoint
from treadle_core.loop.hooks import Notice, Rules
from treadle_core.loop.model import Loop
from treadle_core.loop.notes import Snapshot
from treadle_core.loop.operator_actions import can_be_resumed, resume
from treadle_core.loop.outcomes import Failed, Outcome, OutOfMoney, Prepared
from treadle_core.loop.stall import is_stalled
from treadle_core.loop.states import BudgetHold, Paused, Queued, QueuedJob, Tick, Waiting
from treadle_core.loop.transitions import (
    ask,
    hold,
    next_step,
    provider_hold,
    queue,
    rest,
    through_gates,
)
from .state import (
    LAST_ROUND,
    Advised,
    Critique,
    Review,
    ReviewBlocked,
    Reviewed,
    ReviewSpec,
    ReviewState,
    level_of,
    present_round,
    why_unreviewed,
    with_round,
)
from .verdicts import ATTEMPTS_PER_REVIEWER, Advice, Round, Verdict


class ReviewRules(Rules):
    def veto(self, loop: Loop) -> Loop | None:
        review = present_round(loop)
        if review and review.decision == "reject":
            return _block(loop, ReviewBlocked(why="rejected"))
        if review and review.number >= LAST_ROUND and _is_disputed(review):
            return _block(loop, ReviewBlocked(why="rounds"))
        return None

    def gate(self, loop: Loop) -> Loop | None:
        review = present_round(loop) or _new_round(loop)
        if review is None or review.decision == "accept" or why_unreviewed(loop):
            return None
        loop = with_round(loop, review)
        if review.decision == "revise":
            return next_step(loop)
        if len(review.troubles) >= ATTEMPTS_PER_REVIEWER:
            return _block(loop, ReviewBlocked(why="no_verdict"))
        if not loop.budget.affords_a_review:
            return hold(loop, BudgetHold(), then=Review())
        return queue(loop, Review())

    def handle(self, loop: Loop, event: Event) -> Loop | None:
        review = loop[ReviewState].last_round
        match event, loop.state:
            case Approve(by=by), Waiting(reason=ReviewBlocked()) if review:
                return _overrule(loop, review.but(overruled="accept", overruled_by=by, remark=""))
            case Reject(by=by, why=why), Waiting(reason=ReviewBlocked()) if review:
                return _overrule(loop, review.but(overruled="revise", overruled_by=by, remark=why))
            case Held(hold=BudgetHold()), Queued(job=Review()) if review:
                if why_unreviewed(unpaid := with_round(loop, review.but(is_unpaid=True))):
                    return through_gates(unpaid)
            case Resume() as asked, Waiting(then=Review()) | Paused(then=Review()) if review:
                if can_be_resumed(loop):
                    return resume(with_round(loop, review.but(troubles=())), asked)
        return None

    def record(self, before: Loop, loop: Loop, outcome: Outcome) -> Loop:
        match outcome:
            case Prepared(given=Checkpoint() as given) if loop.traits.only_inspects:
                review = Round(commit=given.commit, number=1, reviewers=1)
                return with_round(loop.but(checkpoint=given), review)
            case Reviewed(verdict=Verdict(decision="revise" | "reject", findings=findings)):
                found = "\n".join(f"{finding.path}: {finding.text}" for finding in findings)
                return loop.with_mishap("A reviewer did not accept the change.", found)
        return loop

    def after_job(self, loop: Loop, job: QueuedJob, outcome: Outcome, now: datetime) -> Loop | None:
        if isinstance(job, Critique):
            return _after_critique(loop, outcome)
        return _after_review(loop, outcome, now) if isinstance(job, Review) else None

    def before_tick(self, loop: Loop) -> Loop | None:
        if _has_fresh_advice(loop):
            # Advice that was written down is worth one more try, even in a stall.
            advice = loop[ReviewState].advice
            return queue(loop, Tick()) if advice and advice.is_explicit else None
        return queue(loop, Critique()) if _wants_a_critic(loop) else None

    def rewind(self, loop: Loop, to: Snapshot) -> Loop:
        return loop.having(ReviewState())

    def notices(self, before: Loop, after: Loop) -> Iterator[Notice]:
        advice = after[ReviewState].advice
        if advice and advice.text and advice != before[ReviewState].advice:
            yield "advice"
        if _was_sent_back(after) and not _was_sent_back(before) and not after.traits.only_inspects:
            yield "revise"


def _after_review(loop: Loop, outcome: Outcome, now: datetime) -> Loop:
    review = loop[ReviewState].last_round
    assert review
    match outcome:
        case Reviewed(verdict=verdict) if verdict:
            review = review.but(verdicts=(*review.verdicts, verdict), troubles=())
        case Reviewed(end=end) if pause := provider_hold(loop, end, now):
            return hold(loop, pause, then=Review())
        case Reviewed(end=OutOfMoney()):
            pass
        case Reviewed(trouble=trouble, objects=True):
            review = review.but(troubles=(*review.troubles, trouble), has_an_objection=True)
        case Reviewed(trouble=trouble) | Failed(detail=trouble):
            review = review.but(troubles=(*review.troubles, trouble))
        case _:
            review = review.but(troubles=(*review.troubles, "Its process was killed."))
    return through_gates(with_round(loop, review))


def _after_critique(loop: Loop, outcome: Outcome) -> Loop:
    """A critic that fails has simply given no advice."""
    advice = outcome.advice if isinstance(outcome, Advised) else Advice(tick=loop.budget.ticks)
    if is_stalled(loop):
        loop = loop.counting(stall_critiques=1)
    loop = loop.having(loop[ReviewState].but(advice=advice))
    return ask(loop, advice.question) if advice.question else next_step(loop)


def _new_round(loop: Loop) -> Round | None:
    if not (loop.has_a_change and (reviewers := level_of(loop).reviewers)):
        return None
    last = loop[ReviewState].last_round
    number = last.number + 1 if last and last.decision != "accept" and not last.overruled else 1
    return Round(commit=loop.commit, number=number, reviewers=reviewers)


def _is_disputed(review: Round) -> bool:
    return review.decision == "revise" and not review.overruled


def _was_sent_back(loop: Loop) -> bool:
    review = loop[ReviewState].last_round
    return review is not None and _is_disputed(review) and review.number < LAST_ROUND


def _block(loop: Loop, reason: ReviewBlocked) -> Loop:
    return rest(loop, Waiting(reason=reason, then=Review()))


def _overrule(loop: Loop, decided: Round) -> Loop:
    return through_gates(with_round(loop, decided).counting(idle=0))


def _has_fresh_advice(loop: Loop) -> bool:
    advice = loop[ReviewState].advice
    return advice is not None and advice.tick == loop.budget.ticks


def _wants_a_critic(loop: Loop) -> bool:
    budget, every = loop.budget, loop.spec[ReviewSpec].critique_every
    if budget.expected + max(budget.expected, budget.expected_of_review) > budget.left:
        return False
    if is_stalled(loop):
        return loop.streaks.stall_critiques == 0
    return every is not None and budget.ticks > 0 and budget.ticks % every == 0
