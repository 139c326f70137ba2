"""What the gates have said about a loop's change."""

from collections.abc import Iterator
from typing import assert_never

from treadle_bot.views.parts import (
    Aside,
    Code,
    Line,
    Link,
    Listing,
    Part,
    Person,
    Quote,
    Strong,
    View,
)
from treadle_core.excerpts import head
from treadle_core.loop.model import Loop
from treadle_core.loop.shipments import PullRequest
from treadle_core.loop.states import Objection, Prove, Review, Ship
from treadle_core.loop.verdicts import Finding, Round
from treadle_core.units import count

PASSED, FAILED, UNDER_WAY, NEEDS_YOU, WAIVED, AHEAD = "✅", "❌", "🔄", "✋", "⏭️", "○"


def gate_line(loop: Loop) -> Line | None:
    """For the present commit. None while the proof is the only gate."""
    gates = [f"{mark} {name}" for name, mark in _gates(loop)]
    has_gates = len(gates) > 1 and not loop.only_inspects
    return Line(Strong("Gates"), "  ", "  →  ".join(gates)) if has_gates else None


def _gates(loop: Loop) -> Iterator[tuple[str, str]]:
    proof, job, project = loop.proof, loop.next_job, loop.spec.project
    is_proving = isinstance(job, Prove) and not loop.is_at_rest
    yield "proof", _mark((proof.run is None or proof.run.passed) if proof else None, is_proving)
    if project and project.hidden_check:
        yield "hidden check", _mark(proof.hidden_check_passed if proof else None, is_proving)
    if reviewers := loop.level.reviewers:
        review = loop.present_round
        settled = review.decision == "accept" if review and review.decision else None
        accepts = sum(v.decision == "accept" for v in review.verdicts) if review else 0
        name = f"reviewers ({accepts} of {reviewers} accept)"
        mark = NEEDS_YOU if loop.reason == "review" else _mark(settled, isinstance(job, Review))
        name = "reviewer" if reviewers == 1 else name
        is_overruled = review is not None and review.overruled == "accept"
        yield (f"{name} (overruled)", WAIVED) if is_overruled else (name, mark)
    if loop.level.name == "operator" or loop.approved:
        is_due = (
            loop.level.name == "operator"
            and proof
            and (not loop.approved or loop.approved.commit != proof.commit)
        )
        yield "operator", NEEDS_YOU if loop.reason == "approval" else AHEAD if is_due else PASSED
    if loop.spec.ship:
        is_open = isinstance(job, Ship) or loop.reason == "pull_request"
        mark = _mark(True if loop.state.kind == "done" and loop.shipment else None, is_open)
        yield (
            "merge" if loop.spec.ship.github else "push",
            NEEDS_YOU if loop.reason == "shipping" else mark,
        )


def _mark(passed: bool | None, is_under_way: bool) -> str:
    if passed is None:
        return UNDER_WAY if is_under_way else AHEAD
    return PASSED if passed else FAILED


def advice_post(loop: Loop) -> View:
    assert loop.advice
    title = Line("🔍 ", Strong("A critic's advice"), f" · after tick {loop.advice.tick}")
    return View(f"Loop {loop.id}: a critic's advice", (title, Quote(loop.advice.text)))


def revise_post(loop: Loop) -> View:
    assert loop.round
    title = Line(
        "🔍 ",
        Strong("Sent back by review"),
        f" · round {loop.round.number} · ",
        Code(loop.round.commit[:10]),
    )
    return View(f"Loop {loop.id}: sent back by review", (title, *_findings(loop, loop.round)))


def feedback_post(loop: Loop) -> View:
    parts: list[Part] = [Line("🔔 ", Strong("The pull request needs more work"))]
    for item in loop.feedback[:5]:
        parts.append(Quote(head(item.title, 300)))
        parts += [Line(Link(item.url, "Open the run"))] if item.url else []
    if not loop.feedback:
        parts.append(Quote("It conflicts with its base."))
    return View(f"Loop {loop.id}: its pull request needs more work", tuple(parts))


def objection(loop: Loop, reason: Objection) -> Iterator[Part]:
    review = loop.round
    assert review
    match reason.why:
        case "no_verdict":
            yield Line(
                "A reviewer was tried twice on ", Code(review.commit[:10]), ", and gave no verdict."
            )
            yield Quote(head("\n".join(dict.fromkeys(review.troubles)), 1_000))
        case "rejected" | "rounds":
            yield from verdicts(loop)
        case _:
            assert_never(reason.why)


def verdicts(loop: Loop) -> Iterator[Part]:
    review = loop.present_round
    if review is None:
        return
    if review.verdicts:
        said = ", ".join(verdict.decision for verdict in review.verdicts)
        yield Line(
            Strong("Review"), f"  {said} · round {review.number} · ", Code(review.commit[:10])
        )
        yield from _findings(loop, review)
    if review.overruled == "accept" and review.overruled_by:
        yield Line("Accepted without the reviewers by ", Person(review.overruled_by), ".")


def shipment(loop: Loop) -> Iterator[Part]:
    shipped, target = loop.shipment, loop.spec.ship
    if target is None or shipped is None:
        if target and loop.state.kind == "done":
            yield Line("Nothing was shipped, because nothing was changed.")
        return
    request = shipped.pull_request
    if request is None:
        yield Line(
            Strong("Pushed"),
            f"  to {head(target.remote, 200)}. It is not GitHub, so there is no pull request.",
        )
        return
    yield Line(
        Strong("Pull request"), "  ", *pull_request(request), " · ", Code(shipped.commit[:10])
    )
    if loop.checkpoint and request.state == "merged" and request.head != loop.checkpoint.commit:
        yield Aside((f"It was merged at {request.head[:10]}, not at the last proved commit.",))


def pull_request(request: PullRequest) -> tuple[Link, str]:
    return Link(request.url, f"#{request.number}"), f" is {request.state}"


def _findings(loop: Loop, review: Round) -> Iterator[Part]:
    notes = [note for verdict in review.verdicts for note in verdict.notes]
    if review.findings:
        yield Listing(_lines(review.findings), f"{loop.id}-findings.txt")
    if notes:
        yield Aside((f"{count(len(notes), 'note')} on code that was there before:",))
        yield Listing(_lines(notes), f"{loop.id}-notes.txt")


def _lines(findings: list[Finding]) -> str:
    return "\n".join(f"{finding.path}:{finding.line}: {finding.text}" for finding in findings)
