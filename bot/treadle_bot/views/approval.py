"""A change to protected paths, put before an operator."""

from collections.abc import Iterator

from treadle_core.features.approval.rules import Approval
from treadle_core.loop.model import Loop
from treadle_core.text import head
from .buttons import decide, stop_button
from .hooks import HAND, Status, WaitView, describe_wait
from .parts import Aside, Code, Line, Listing, Part, Strong

_ON_PROTECTION = (
    "Approve accepts it. Reject undoes it, and the loop goes on. Tests, what steers them, and "
    "scripts that the check runs are protected, unless the project lists them under release."
)


@describe_wait.register
def _(reason: Approval, loop: Loop) -> WaitView:
    return WaitView(
        Status(HAND, "Needs approval", "it changed protected files"),
        _protected_change(loop),
        (decide(loop, "Approve", "approve"), decide(loop, "Reject", "reject"), stop_button(loop)),
        "Type `approve`, `reject` with a reason, or `stop`:",
    )


def _protected_change(loop: Loop) -> Iterator[Part]:
    assert loop.proof
    assert loop.proof.protected
    change = loop.proof.protected
    paths = head(", ".join(change.paths), 500)
    yield Line("Commit ", Code(loop.proof.commit[:10]), " changes ", paths, ".")
    if loop.spec.check and change.passes_with_originals:
        yield Line("The check passes both with this change and without it.")
    elif loop.spec.check:
        yield Line("The check passes with this change, and ", Strong("fails without it"), ".")
    yield Listing(change.diff, f"{loop.id}-protected.diff")
    yield Aside((_ON_PROTECTION,))
