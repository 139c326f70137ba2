"""The card's line of gates, with how far the present commit has come."""

from collections.abc import Iterator

from treadle_bot.views.parts import (
    Line,
    Strong,
)
from treadle_core.features.approval.rules import Approval, needs_approval
from treadle_core.features.review.state import Review, ReviewBlocked, level_of, present_round
from treadle_core.features.shipping.state import (
    AwaitingMerge,
    CannotShip,
    Ship,
    ShippingState,
    target_of,
)
from treadle_core.loop.model import Loop
from treadle_core.loop.states import Prove

PASSED, FAILED, UNDER_WAY, NEEDS_YOU, WAIVED, AHEAD = "✅", "❌", "🔄", "✋", "⏭️", "○"


def gate_line(loop: Loop) -> Line | None:
    """For the present commit. None while the proof is the only gate."""
    gates = [f"{mark} {name}" for name, mark in _gates(loop)]
    has_gates = len(gates) > 1 and not loop.traits.only_inspects
    return Line(Strong("Gates"), "  ", "  →  ".join(gates)) if has_gates else None


def _gates(loop: Loop) -> Iterator[tuple[str, str]]:
    proof, job, project = loop.proof, loop.next_job, loop.spec.project
    is_proving = isinstance(job, Prove) and not loop.is_at_rest
    yield "proof", _mark((proof.run is None or proof.run.passed) if proof else None, is_proving)
    if project and project.hidden_check:
        yield "hidden check", _mark(proof.hidden_check_passed if proof else None, is_proving)
    if reviewers := level_of(loop).reviewers:
        review = present_round(loop)
        settled = review.decision == "accept" if review and review.decision else None
        accepts = sum(v.decision == "accept" for v in review.verdicts) if review else 0
        name = f"reviewers ({accepts} of {reviewers} accept)"
        mark = (
            NEEDS_YOU if loop.waits_for(ReviewBlocked) else _mark(settled, isinstance(job, Review))
        )
        name = "reviewer" if reviewers == 1 else name
        is_overruled = review is not None and review.overruled == "accept"
        yield (f"{name} (overruled)", WAIVED) if is_overruled else (name, mark)
    if level_of(loop).name == "operator" or loop.approved:
        mark = AHEAD if needs_approval(loop) else PASSED
        yield "operator", NEEDS_YOU if loop.waits_for(Approval) else mark
    if target := target_of(loop):
        is_open = isinstance(job, Ship) or loop.waits_for(AwaitingMerge)
        mark = _mark(
            True if loop.state.kind == "done" and loop[ShippingState].shipment else None, is_open
        )
        yield (
            "merge" if target.repository else "push",
            NEEDS_YOU if loop.waits_for(CannotShip) else mark,
        )


def _mark(passed: bool | None, is_under_way: bool) -> str:
    if passed is None:
        return UNDER_WAY if is_under_way else AHEAD
    return PASSED if passed else FAILED
