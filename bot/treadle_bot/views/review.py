"""What reviewers and critics have said about a loop's change."""

from collections import Counter
from collections.abc import Iterator

from treadle_core.features.review.state import (
    Advised,
    Critique,
    Review,
    ReviewBlocked,
    Reviewed,
    ReviewState,
    present_round,
    why_unreviewed,
)
from treadle_core.features.review.verdicts import Finding, Round
from treadle_core.loop.model import Loop
from treadle_core.store.reader import JobRecord
from treadle_core.text import head, one_line
from treadle_core.units import count
from . import proof
from .buttons import decide, stop_button
from .evidence import AGENT_IS_TOLD
from .hooks import (
    NOTICES,
    WaitView,
    cost_of,
    describe_job,
    describe_outcome,
    describe_wait,
    needs_a_decision,
)
from .parts import Aside, Code, Line, Listing, Part, Person, Quote, Strong, View

_BLOCKS = {
    "rejected": "a reviewer rejected the change",
    "rounds": "five rounds of review did not settle it",
    "no_verdict": "a reviewer gave no verdict",
}
_VERDICTS = {"accept": "accepted it", "revise": "asked for changes", "reject": "rejected it"}
_UNREVIEWED = {"no_verdict": "the reviewer gave no verdict", "no_money": "no money was left for it"}


@describe_job.register
def _(job: Review | Critique, loop: Loop) -> tuple[str, str]:
    if isinstance(job, Review) and (review := loop[ReviewState].last_round):
        return "In review", f"round {review.number}"
    return "Running", "a critic is reading the work"


@describe_outcome.register
def _(outcome: Reviewed | Advised, record: JobRecord, loop: Loop) -> str:
    if isinstance(outcome, Advised):
        return f"Critique · {one_line(outcome.advice.text, 200) or 'no advice'} · {cost_of(record)}"
    said = outcome.verdict.decision if outcome.verdict else f"no verdict: {outcome.trouble}"
    return f"Review · {said} · {cost_of(record)}"


@describe_wait.register
def _(reason: ReviewBlocked, loop: Loop) -> WaitView:
    details, again = [*verdicts(loop)], decide(loop, "Send it back", "reject")
    if reason.why == "no_verdict" and (review := loop[ReviewState].last_round):
        commit = Code(review.commit[:10])
        tried = Line("A reviewer was tried twice on commit ", commit, ", and gave no verdict.")
        troubles = Quote(head("\n".join(dict.fromkeys(review.troubles)), 1_000))
        details = [tried, troubles, *proof.concerns(loop)]
        again = decide(loop, "Try again", "resume")
    return WaitView(
        needs_a_decision(_BLOCKS[reason.why]),
        details,
        (decide(loop, "Accept anyway", "approve"), again, stop_button(loop)),
        "Type `approve` to accept it anyway, `reject` to send it back, or `stop`:",
    )


def verdicts(loop: Loop) -> Iterator[Part]:
    yield from proof.concerns(loop)
    if loop.state.kind == "done" and (why := why_unreviewed(loop)):
        yield Line(Strong("Not reviewed"), f"  {_UNREVIEWED[why]}")
    review = present_round(loop)
    if review is None:
        return
    if review.verdicts:
        said = Counter(verdict.decision for verdict in review.verdicts)
        told = (f"{_agents(many)} {_VERDICTS[kind]}" for kind, many in said.items())
        later = f", in round {review.number}" * (review.number > 1)
        yield Line(Strong("Review"), f"  {', '.join(told)}{later}")
        yield from _findings(loop, review)
    if review.overruled == "accept" and review.overruled_by:
        yield Line(Person(review.overruled_by), " accepted it in the reviewers' place.")


def _agents(many: int) -> str:
    return "another agent" if many == 1 else f"{many} other agents"


def _advice_post(loop: Loop) -> View:
    advice = loop[ReviewState].advice
    assert advice
    title = Line(
        "🔍 ", Strong("A critic's advice"), f" · from another agent, after tick {advice.tick}"
    )
    return View(f"Loop {loop.id}: a critic's advice", (title, Quote(advice.text)))


def _revise_post(loop: Loop) -> View:
    review = loop[ReviewState].last_round
    assert review
    commit = Code(review.commit[:10])
    title = Line("🔍 ", Strong("Sent back by review"), f" · round {review.number}, commit ", commit)
    told = () if loop.is_at_rest or loop.budget.limit_hit else (AGENT_IS_TOLD,)
    return View(
        f"Loop {loop.id}: sent back by review",
        (title, *proof.concerns(loop), *_findings(loop, review), *told),
    )


def _findings(loop: Loop, review: Round) -> Iterator[Part]:
    notes = [note for verdict in review.verdicts for note in verdict.notes]
    if review.findings:
        if loop.proof and loop.proof.concerns:
            yield Line(Strong("Findings"))
        yield Listing(_lines(review.findings), f"{loop.id}-findings.txt")
    if notes:
        yield Aside((f"{count(len(notes), 'note')} on code that was there before:",))
        yield Listing(_lines(notes), f"{loop.id}-notes.txt")


def _lines(findings: list[Finding]) -> str:
    return "\n".join(f"{finding.path}:{finding.line}: {finding.text}" for finding in findings)


NOTICES.update(advice=_advice_post, revise=_revise_post)
