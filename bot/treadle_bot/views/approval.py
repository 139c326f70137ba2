"""A change to protected paths, put before an operator."""

from collections.abc import Iterator

from treadle_core.features.approval.rules import Approval, needs_approval
from treadle_core.features.plan.state import PlanSpec
from treadle_core.loop.evidence import TestChanges
from treadle_core.loop.model import Loop
from . import proof
from .buttons import decide, stop_button
from .hooks import HAND, Status, WaitView, describe_wait
from .parts import Aside, Line, Part, Person, Strong

_ON_PROTECTION = (
    "Protected files are the tests and settings that judge its work. Approve accepts the change. "
    "Reject takes back the edits to those files, and the loop goes on."
)


@describe_wait.register
def _(reason: Approval, loop: Loop) -> WaitView:
    assert loop.proof
    return WaitView(
        Status(HAND, "Needs approval", proof.question_in(loop.proof)),
        (*proof.question(loop), Aside((_ON_PROTECTION,))),
        (decide(loop, "Approve", "approve"), decide(loop, "Reject", "reject"), stop_button(loop)),
        "Type `approve`, `reject` with a reason, or `stop`:",
    )


def what_is_approved(loop: Loop) -> Iterator[Part]:
    """For a loop that has ended."""
    if loop.proof and loop.proof.protected and needs_approval(loop):
        tests = loop.proof.tests or TestChanges()
        at_stake = proof.named([*loop.proof.protected.paths, *tests.broken, *tests.missing])
        yield Line("⚠️ ", Strong("Not approved"), f"  {proof.question_in(loop.proof)}: ", *at_stake)
    elif not loop.is_proved and (paths := _never_agreed_to(loop)):
        unproved = "  it changed protected files, and did not get as far as asking: "
        yield Line("⚠️ ", Strong("Not approved"), unproved, *proof.named(paths))
    elif loop.approved:
        yield Line(
            "Its changes to protected files were approved by ", Person(loop.approved.by), "."
        )


def _never_agreed_to(loop: Loop) -> list[str]:
    agreed = {test.path for test in loop.spec[PlanSpec].acceptance_tests}
    changed = loop.checkpoint.protected_paths if loop.checkpoint else ()
    return [path for path in changed if path not in agreed]
