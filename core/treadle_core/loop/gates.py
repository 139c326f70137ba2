"""What stands between a passing proof and done: reviewers, the operator, and shipping."""

from datetime import datetime

from treadle_core.loop.model import Loop
from treadle_core.loop.moves import carry_on, finish, hold, queue, rest, setback, wait
from treadle_core.loop.outcomes import Failed, Outcome, OutOfMoney, Reviewed
from treadle_core.loop.states import (
    Approval,
    Critique,
    Hold,
    Objection,
    Review,
    Ship,
    Tick,
    Waiting,
    Work,
)
from treadle_core.loop.verdicts import ATTEMPTS_PER_REVIEWER, Round

LAST_ROUND = 5


def through_gates(loop: Loop) -> Loop:
    """Go to the first gate that the proved commit has not passed."""
    if loop.only_inspects:
        return carry_on(loop)
    assert loop.proof
    assert loop.is_proved
    commit = loop.proof.commit
    if objection := _for_an_operator(loop.present_round):
        return _object(loop, objection)
    if loop.unread:
        return carry_on(loop)
    loop = _with_round(loop)
    if (review := loop.present_round) and review.decision != "accept":
        return _at_review(loop, review)
    is_approved = loop.approved is not None and loop.approved.commit == commit
    if loop.level.name == "operator" and not is_approved:
        return wait(loop, Approval())
    ships = loop.spec.ship and loop.lane is None and (loop.has_a_change or loop.shipment)
    return queue(loop, Ship()) if ships else finish(loop)


def go_on(loop: Loop, job: Work) -> Loop:
    """Take up a job that had to wait. Things may have changed, so it is decided again."""
    if isinstance(job, Review | Ship):
        return through_gates(loop)
    return carry_on(loop) if isinstance(job, Tick | Critique) else queue(loop, job)


def after_review(loop: Loop, outcome: Outcome, now: datetime) -> Loop:
    assert loop.round
    if isinstance(outcome, Reviewed) and outcome.verdict:
        verdicts = (*loop.round.verdicts, outcome.verdict)
        return through_gates(loop.but(round=loop.round.but(verdicts=verdicts, troubles=())))
    if isinstance(outcome, Reviewed) and (pause := setback(loop, outcome.end, now)):
        return hold(loop, pause, then=Review())
    if isinstance(outcome, Reviewed) and isinstance(outcome.end, OutOfMoney):
        return through_gates(loop)
    troubles = (*loop.round.troubles, _trouble(outcome))
    return through_gates(loop.but(round=loop.round.but(troubles=troubles)))


def overrule(loop: Loop, by: str, *, accept: bool, remark: str = "") -> Loop:
    assert loop.round
    decided = loop.round.but(
        overruled="accept" if accept else "revise", overruled_by=by, remark=remark
    )
    return through_gates(loop.but(round=decided).counting(idle=0))


def _with_round(loop: Loop) -> Loop:
    assert loop.checkpoint
    if loop.present_round or not loop.level.reviewers or not loop.has_a_change:
        return loop
    last = loop.round
    is_same_dispute = last is not None and last.decision != "accept" and not last.overruled
    number = last.number + 1 if last and is_same_dispute else 1
    return loop.but(
        round=Round(commit=loop.checkpoint.commit, number=number, reviewers=loop.level.reviewers)
    )


def _for_an_operator(review: Round | None) -> Objection | None:
    """No message and no further tick may carry a loop past these."""
    if review and review.decision == "reject":
        return Objection(why="rejected")
    is_last = review and review.number >= LAST_ROUND and not review.overruled
    return Objection(why="rounds") if review and is_last and review.decision == "revise" else None


def _at_review(loop: Loop, review: Round) -> Loop:
    if review.decision == "revise":
        return carry_on(loop)
    if len(review.troubles) >= ATTEMPTS_PER_REVIEWER:
        return _object(loop, Objection(why="no_verdict"))
    if not loop.budget.affords_a_review:
        return hold(loop, Hold(kind="budget"), then=Review())
    return queue(loop, Review())


def _object(loop: Loop, objection: Objection) -> Loop:
    return rest(loop, Waiting(reason=objection, then=Review()))


def _trouble(outcome: Outcome) -> str:
    match outcome:
        case Reviewed(trouble=trouble) | Failed(detail=trouble):
            return trouble
        case _:
            return "Its process was killed."
